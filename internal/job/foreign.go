package job

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"infersweep/internal/deploy"
	"infersweep/internal/result"
)

// runCommand measures a point with the recipe's own benchmark command.
func (t *target) runCommand(ctx context.Context, p Point) (*result.Bench, result.Command, error) {
	client, l := result.Command{Name: "client", Line: "bash -lc " + deploy.Quote(p.Load.Command)}, p.Labels
	outcome, err := t.launched.RunClient(ctx, "client-"+p.Name, deploy.Benchmark{Command: p.Load.Command, Env: p.CommandEnv}, map[string]string{
		"MODEL": l.Model, "SERVED_MODEL_NAME": t.model, "ISL": strconv.Itoa(l.ISL), "OSL": strconv.Itoa(l.OSL),
		"CONC": strconv.Itoa(l.Conc), "CONC_LIST": strconv.Itoa(l.Conc), "RANDOM_RANGE_RATIO": fmt.Sprint(p.Load.RangeRatio), "RESULT_FILENAME": p.Name,
	})
	if err != nil {
		return nil, client, err
	}
	raw, err := pickResult(outcome.Files(), l.Conc)
	if err != nil {
		return nil, client, outcome.Fault(err.Error())
	}
	return raw, client, nil
}

// pickResult reads the first of files that is a load client's result at a concurrency.
func pickResult(files []string, conc int) (*result.Bench, error) {
	var others []string
	for _, file := range files {
		if filepath.Ext(file) != ".json" {
			continue
		}
		var raw result.Bench
		data, err := os.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(data, &raw)
		}
		switch {
		case err != nil:
			others = append(others, fmt.Sprintf("%s: %v", filepath.Base(file), err))
		case raw.NumPrompts == 0:
			others = append(others, filepath.Base(file)+" counts no prompts")
		case raw.MaxConcurrency == nil || *raw.MaxConcurrency != conc:
			others = append(others, filepath.Base(file)+" is of another concurrency")
		default:
			return &raw, nil
		}
	}
	if others == nil {
		return nil, errors.New("left no result file")
	}
	return nil, fmt.Errorf("left no result at concurrency %d (%s)", conc, strings.Join(others[:min(len(others), 3)], "; "))
}

// markForeign names the client of a result, unless that was infersweep's own after all.
func markForeign(r *result.Result, raw *result.Bench, client string) {
	if raw == nil || raw.Extra != nil {
		return
	}
	r.Client = client
	r.Marks.Add(result.MarkImported, "measured by "+client)
	if r.End.IsZero() {
		r.End = time.Now().UTC()
	}
}
