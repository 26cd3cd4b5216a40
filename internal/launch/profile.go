package launch

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"infersweep/internal/deploy"
)

// Profile has every worker trace itself during load, and returns the folder of the traces.
func (s *Server) Profile(ctx context.Context, load func()) (string, error) {
	dir := filepath.Join(s.logs, deploy.TraceFolder)
	if err := s.tellWorkers(ctx, "start_profile"); err != nil {
		return "", err
	}
	load()
	if err := s.tellWorkers(ctx, "stop_profile"); err != nil {
		return "", err
	}
	if len(Stamp(dir)) == 0 {
		return "", fmt.Errorf("the engine wrote no trace into %s", dir)
	}
	return dir, nil
}

// tellWorkers sets no time limit: a worker answers when its trace is written, which can take many minutes.
func (s *Server) tellWorkers(ctx context.Context, action string) error {
	var group errgroup.Group
	for _, port := range s.deployment.Metrics {
		group.Go(func() error {
			url := "http://" + s.Addresses[port] + s.deployment.ControlPath() + action
			req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader("{}"))
			if err != nil {
				return err
			}
			req.Header.Set("Content-Type", "application/json")
			resp, err := direct.Transport.RoundTrip(req)
			if err != nil {
				return fmt.Errorf("POST %s: %w", url, err)
			}
			defer resp.Body.Close()
			if body, _ := io.ReadAll(io.LimitReader(resp.Body, 500)); resp.StatusCode != http.StatusOK {
				return fmt.Errorf("POST %s: %s: %s", url, resp.Status, body)
			}
			return nil
		})
	}
	return group.Wait()
}
