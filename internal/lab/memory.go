package lab

import (
	"fmt"
	"strings"
)

// PeakMemory returns the most bytes that a process has had resident.
func PeakMemory(t T, pid int) int {
	t.Helper()
	_, peak, _ := strings.Cut(ReadFile(t, fmt.Sprintf("/proc/%d/status", pid)), "VmHWM:")
	var kib int
	_, err := fmt.Sscan(peak, &kib)
	Must(t, err)
	return kib << 10
}
