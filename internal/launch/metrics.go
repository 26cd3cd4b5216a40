package launch

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// SaveMetrics writes each engine's Prometheus page into dir as it stands now:
// metrics-0.prom and so on. An engine that has none, or does not answer, leaves no file.
func (s *Server) SaveMetrics(ctx context.Context, dir string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for i, port := range s.deployment.Metrics {
		if page, err := get(ctx, "http://"+s.Addresses[port]+"/metrics", http.StatusOK); err == nil {
			if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("metrics-%d.prom", i)), page, 0o666); err != nil {
				return err
			}
		}
	}
	return nil
}
