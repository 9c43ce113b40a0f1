package admin

import (
	"context"
	"errors"
	"fmt"
)

// Once makes a request that is not an import, and that may not be safe to repeat.
func (s Server) Once(ctx context.Context, method, path string, body, result any) error {
	_, err := s.try(ctx, method, path, body, result)
	if refusal, refused := errors.AsType[*Refusal](err); refused {
		return fmt.Errorf("the server refused: %s (%s)", refusal.Message, refusal.Code)
	}
	return err
}
