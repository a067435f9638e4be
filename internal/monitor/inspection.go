package monitor

import (
	"context"

	"github.com/truelag/truelag/internal/snapshot"
)

// inspectors tail the binlogs of a topology's origins.
type inspectors struct{}

// configure is called at each reload, and with the zero Options at the end, without the topology's mutex.
func (*inspectors) configure(*topology, Options) {}

// describe is called with the topology's mutex.
func (*inspectors) describe() snapshot.Inspections { return nil }

func (*checkup) checkInspection(context.Context) {}
