package status

import "fmt"

// HasFallenBack reports whether an origin that should wait for a replica commits without one.
// A replica often has the source's side of semi-sync on only for the day that it is promoted, so its fallback is no fault.
func (s Server) HasFallenBack() bool {
	return s.Role == RoleOrigin && s.SemiSync.Known && !s.SemiSync.Value.Active
}

// SemiSyncNote says for people how semi-sync stands on the server. It is empty if there is nothing to say.
func (s Server) SemiSyncNote() string {
	switch {
	case s.HasFallenBack():
		return "semi-sync has fallen back to asynchronous"
	case s.SemiSync.Value.Active && (s.Role == RoleOrigin || s.SemiSync.Value.Replicas > 0):
		return fmt.Sprintf("semi-sync on, %d acknowledging", s.SemiSync.Value.Replicas)
	}
	return ""
}
