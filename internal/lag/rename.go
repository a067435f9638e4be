package lag

// Rename gives a member a name that no member has, and keeps all that is known of it. Configure must follow, with the new name.
func (t *Tracker) Rename(from, to string) {
	n := t.byName[from]
	if n == nil || t.byName[to] != nil {
		return
	}
	delete(t.byName, from)
	n.Name = to
	t.byName[to] = n
}

// RenameByAddress calls Rename for each server that these members list under a new name at the same address.
// It returns the former names, by the new ones.
func (t *Tracker) RenameByAddress(members []Member) map[string]string {
	leaving := map[string]string{} // by address
	isKept := map[string]bool{}
	for _, m := range members {
		isKept[m.Name] = true
	}
	for _, n := range t.nodes {
		if !isKept[n.Name] && n.Address != "" {
			leaving[n.Address] = n.Name
		}
	}
	formerNames := map[string]string{}
	for _, m := range members {
		former, isLeaving := leaving[m.Address]
		if isLeaving && t.byName[m.Name] == nil {
			t.Rename(former, m.Name)
			formerNames[m.Name] = former
			delete(leaving, m.Address)
		}
	}
	return formerNames
}

func (t *Tracker) members() (all []Member) {
	for _, n := range t.nodes {
		all = append(all, n.Member)
	}
	return all
}
