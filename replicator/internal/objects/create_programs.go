package objects

import (
	"context"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/target"
	"github.com/truelag/truelag/replicator/internal/verify"
)

// CreateTriggers creates each replicated trigger that the target lacks. It returns those that it has created, even beside an error.
// It is for the cut-over of a pipeline whose writer would have fired them.
func (c Copier) CreateTriggers(ctx context.Context) ([]ddl.Name, error) {
	c.NoTriggers = false
	p, err := c.newPlanner(ctx)
	if err != nil {
		return nil, err
	}
	p.Expected = slices.DeleteFunc(p.Expected, func(e *verify.Expected) bool { return e.Kind != verify.Trigger || e.Present != nil })
	if err := p.planPrograms(ctx, p.choose(nil)); err != nil {
		return nil, err
	}
	if err := p.foresee(ctx); err != nil {
		return nil, err
	}
	if err := p.plan.Err(); err != nil {
		return nil, err
	}
	return c.createPrograms(ctx, p.plan.Objects)
}

// createPrograms creates views and stored programs in order, and returns the names of those that were not there.
func (c Copier) createPrograms(ctx context.Context, programs []Object) (created []ddl.Name, err error) {
	if len(programs) == 0 {
		return nil, nil
	}
	conn, err := c.connectSingle(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	session := &programSession{conn: conn}
	for _, o := range programs {
		if o.StandIn != nil {
			err = session.replace(ctx, o, o.StandIn)
		} else {
			err = session.create(ctx, o, o.Text)
		}
		if err == nil {
			created = append(created, o.Name)
		} else if !exists(err) {
			return created, c.stopIfRefused(o.Object, err)
		}
	}
	// In this order, each view gets its definer while all that it uses are still stand-ins.
	for _, o := range slices.Backward(programs) {
		if o.StandIn == nil {
			continue
		}
		if err := session.replace(ctx, o, o.Text); err != nil {
			return created, c.stopIfRefused(o.Object, err)
		}
	}
	return created, nil
}

// programSession creates each program under its own settings. It sends those only when they change.
type programSession struct {
	conn               *target.Conn
	database, settings string
}

// exec runs one of truelag's own statements, whose names are in UTF-8.
func (s *programSession) exec(ctx context.Context, statement string) error {
	if statement == "" {
		return nil
	}
	s.settings = ""
	if err := s.conn.Exec(ctx, "SET character_set_client = utf8mb4"); err != nil {
		return err
	}
	return s.conn.Exec(ctx, statement)
}

func (s *programSession) replace(ctx context.Context, o Object, text []byte) error {
	if o.Type == ddl.ViewObject {
		return s.create(ctx, o, []byte(strings.Replace(string(text), "CREATE", "CREATE OR REPLACE", 1)))
	}
	if err := s.exec(ctx, dropStatement(o.Object)); err != nil {
		return err
	}
	return s.create(ctx, o, text)
}

func (s *programSession) create(ctx context.Context, o Object, text []byte) error {
	if err := s.exec(ctx, o.Before); err != nil {
		return err
	}
	err := s.enter(ctx, o)
	if err == nil {
		err = s.conn.Exec(ctx, string(text))
	}
	if afterErr := s.exec(ctx, o.After); afterErr != nil {
		return afterErr
	}
	return err
}

// enter gives the session an object's database and settings.
func (s *programSession) enter(ctx context.Context, o Object) error {
	if s.database != o.Schema {
		if err := s.exec(ctx, "USE "+quote.Name(o.Schema)); err != nil {
			return err
		}
		s.database = o.Schema
	}
	if s.settings == o.Settings {
		return nil
	}
	s.settings = o.Settings
	return s.conn.Exec(ctx, "SET "+o.Settings)
}
