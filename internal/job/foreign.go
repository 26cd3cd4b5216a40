package job

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"infersweep/internal/deploy"
	"infersweep/internal/result"
)

// runCommand measures a point with the recipe's own benchmark command.
func (t *target) runCommand(ctx context.Context, p Point) (figures, result.Command, error) {
	client, l := result.Command{Name: "client", Line: "bash -lc " + deploy.Quote(p.Load.Command)}, p.Labels
	env := map[string]string{
		"MODEL": l.Model, "SERVED_MODEL_NAME": t.model, "ISL": strconv.Itoa(l.ISL), "OSL": strconv.Itoa(l.OSL),
		"CONC": strconv.Itoa(l.Conc), "CONC_LIST": strconv.Itoa(l.Conc), "RANDOM_RANGE_RATIO": fmt.Sprint(p.Load.RangeRatio), "RESULT_FILENAME": p.Name,
	}
	if a := p.Load.Agentic; a != nil {
		env["DURATION"], env["MODEL_PREFIX"], env["FRAMEWORK"] = fmt.Sprint(a.Duration.Seconds()), l.ModelPrefix, l.Framework
	}
	outcome, err := t.launched.RunClient(ctx, "client-"+p.Name, deploy.Benchmark{Command: p.Load.Command, Env: p.CommandEnv}, env)
	if err != nil {
		return figures{}, client, err
	}
	raw, err := pickResult(outcome.Files(), l)
	if err != nil {
		return figures{}, client, outcome.Fault(err.Error())
	}
	return raw, client, nil
}

// pickResult reads the first of files that is a load client's result for a point.
func pickResult(files []string, l result.Labels) (figures, error) {
	var others []string
	for _, file := range files {
		if filepath.Ext(file) != ".json" {
			continue
		}
		raw, conc, err := readFigures(file, l.Agentic())
		switch {
		case err != nil:
			others = append(others, fmt.Sprintf("%s: %v", filepath.Base(file), err))
		case conc != l.Conc:
			others = append(others, filepath.Base(file)+" is of another concurrency")
		default:
			return raw, nil
		}
	}
	if others == nil {
		return figures{}, errors.New("left no result file")
	}
	return figures{}, fmt.Errorf("left no result at concurrency %d (%s)", l.Conc, strings.Join(others[:min(len(others), 3)], "; "))
}

// markForeign names the client of a result, unless that was infersweep's own after all.
func markForeign(r *result.Result, raw figures, client string) {
	if !raw.foreign() {
		return
	}
	r.Client = client
	r.Marks.Add(result.MarkImported, "measured by "+client)
	if r.End.IsZero() {
		r.End = time.Now().UTC()
	}
}
