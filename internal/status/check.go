package status

// Check is one line of `truelag check`.
type Check struct {
	// Subject is a server's or a pipeline's name.
	Subject string
	// What says what holds, or what is wrong.
	What   string
	Result CheckResult
	// Fix is empty for a check that has passed.
	Fix string
}

// CheckResult is how a check came out.
type CheckResult uint8

// The results of a check. After a warning truelag works, but tells less than it could, or may stop later.
const (
	Failed CheckResult = iota
	Warned
	Passed
)

// Checklist records the checks of one server or pipeline, in order.
type Checklist struct {
	Subject string
	Checks  []Check
}

// Pass records that something holds.
func (l *Checklist) Pass(what string) { l.add(Passed, what, "") }

// Warn records a problem that truelag can run with, and its fix.
func (l *Checklist) Warn(what, fix string) { l.add(Warned, what, fix) }

// Fail records a problem that must be mended first, and its fix.
func (l *Checklist) Fail(what, fix string) { l.add(Failed, what, fix) }

func (l *Checklist) add(result CheckResult, what, fix string) {
	l.Checks = append(l.Checks, Check{Subject: l.Subject, What: what, Result: result, Fix: fix})
}
