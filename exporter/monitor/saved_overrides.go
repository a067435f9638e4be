package monitor

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/truelag/truelag/exporter/state"
)

// overridesSection has a record for each list. The record is JSON: a savedOverride for each name.
const overridesSection = "overrides"

func (m *Monitor) overrideLists() map[string]*Overrides {
	return map[string]*Overrides{"denied_apps": &m.DeniedApps, "ignored_servers": &m.IgnoredServers}
}

// savedOverride says when an override ends in two ways, in case the wall clock is stepped.
type savedOverride struct {
	Until     time.Time     `json:"until"`
	Remaining time.Duration `json:"remaining"`
	Ratio     *float64      `json:"ratio,omitempty"` // Older files have none, which means 1.
}

func (m *Monitor) overridesSection() state.Section {
	section := state.Section{Name: overridesSection, At: time.Now(), Records: state.Records{}}
	for key, list := range m.overrideLists() {
		saved := map[string]savedOverride{}
		for name, override := range list.List() {
			saved[name] = savedOverride{Until: override.Until, Remaining: override.Until.Sub(section.At), Ratio: &override.Ratio}
		}
		section.Records[key] = toJSON(saved)
	}
	return section
}

func (m *Monitor) restoreOverrides() {
	records, stamp := m.storage.read(overridesSection)
	now := time.Now()
	elapsed := stamp.Elapsed(now).Length
	for key, list := range m.overrideLists() {
		list.save = m.saveOverrides
		if records[key] == nil {
			continue
		}
		var saved map[string]savedOverride
		if err := json.Unmarshal(records[key], &saved); err != nil {
			m.storage.discard(overridesSection, err)
			continue
		}
		list.byName = map[string]Override{}
		for name, override := range saved {
			restored := Override{Until: override.end(now, elapsed), Ratio: 1}
			if override.Ratio != nil {
				restored.Ratio = *override.Ratio
			}
			list.byName[name] = restored
		}
	}
}

// end keeps the very time that the operator was told, unless the wall clock has been stepped since.
func (o savedOverride) end(now time.Time, elapsed time.Duration) time.Time {
	remaining := o.Remaining - elapsed
	byWallClock := o.Until.Sub(now)
	if (byWallClock - remaining).Abs() < time.Second {
		remaining = byWallClock
	}
	return now.Add(remaining)
}

func (m *Monitor) saveOverrides() error {
	return m.saveDecision(func() []state.Section { return []state.Section{m.overridesSection()} })
}

// saveDecision returns once what an operator has decided is on disk.
func (m *Monitor) saveDecision(take func() []state.Section) error {
	if err := m.storage.save(decisionWait, take); err != nil {
		return fmt.Errorf("%w: cannot save the state: %w", ErrNotSaved, err)
	}
	return nil
}
