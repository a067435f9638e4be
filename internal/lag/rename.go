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
