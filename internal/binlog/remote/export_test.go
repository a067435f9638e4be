package remote

import (
	"context"

	"github.com/truelag/truelag/internal/server"
)

// LogIn logs in with the stream's own client alone.
func LogIn(ctx context.Context, source server.Options) error {
	s := &Stream{}
	err := s.connect(ctx, source, nil)
	if err == nil {
		s.Close()
	}
	return err
}
