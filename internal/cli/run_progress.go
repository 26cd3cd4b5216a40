package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"infersweep/internal/bench"
	"infersweep/internal/chart"
	"infersweep/internal/job"
	"infersweep/internal/result"
)

// runProgress tells the user how a sweep is going: a line for each point that
// ends and, below those on a terminal, what every running job is doing.
type runProgress struct {
	status *statusLine
	began  time.Time

	mu             sync.Mutex
	planned, ended int
	untried        int                 // of the ended points: reused or skipped
	doing          map[string]activity // by job
	said           map[string]bool     // notes and reasons, each of which is printed once
}

// activity is what one job is doing.
type activity struct {
	text string
	done float64 // of its current point, from 0 to 1
}

// followRun returns a sweep's observer, and the function that ends its display.
func followRun(status *statusLine) (p *runProgress, stop func()) {
	p = &runProgress{status: status, began: time.Now(), doing: map[string]activity{}, said: map[string]bool{}}
	return p, status.repeat(time.Minute, p.lines)
}

// Planned implements sweep.Observer.
func (p *runProgress) Planned(points int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.planned = points
}

// Happened implements sweep.Observer.
func (p *runProgress) Happened(spec *job.Spec, e job.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e.Kind {
	case job.Waiting:
		p.doing[spec.Name] = activity{text: spec.Name + ": " + e.Text}
		p.once(spec.Name + ": " + e.Text)
	case job.Starting:
		p.doing[spec.Name] = activity{text: spec.Name + ": starting; logs in " + e.Text}
		if !p.status.live() {
			p.print(p.doing[spec.Name].text)
		}
	case job.Ready:
		p.print(fmt.Sprintf("%s: ready after %.1f s", spec.Name, e.Seconds))
	case job.Loading:
		p.doing[spec.Name] = loading(spec.Points[e.Point], e.Progress)
	case job.Note, job.Retrying:
		p.once(e.Text)
	case job.Skipped:
		p.untried++
		p.print(p.end(spec.Points[e.Point].Labels) + "skipped: " + e.Text)
	case job.Committed, job.Released:
		delete(p.doing, spec.Name)
	}
}

func loading(point job.Point, progress bench.Progress) activity {
	name := fmt.Sprintf("%s conc %d: ", point.Labels.Topology, point.Labels.Conc)
	warmup := float64(point.Load.Warmups) / float64(point.Load.Warmups+point.Load.Prompts)
	switch progress.Phase {
	case bench.PhaseWarmup:
		return activity{name + loadProgress(progress), progress.Done * warmup}
	case bench.PhaseMeasure:
		return activity{name + loadProgress(progress), warmup + progress.Done*(1-warmup)}
	}
	return activity{text: name + "building prompts"}
}

// Stored implements sweep.Observer.
func (p *runProgress) Stored(r result.Result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	line := p.end(r.Labels)
	if r.Status != result.OK {
		reason := r.Reason
		if p.said[reason] {
			reason = "for the same reason"
		}
		p.said[r.Reason] = true
		p.print(line + strings.TrimSuffix(fmt.Sprintf("%s (%s)", r.Status, r.Blame), " ()") + ": " + reason)
		return
	}
	var figures []string
	for _, figure := range []struct {
		key, format string
		scale       float64
	}{{"tput_per_gpu", "%.0f tok/s/GPU", 1}, {"median_intvty", "%.1f tok/s/user", 1}, {"median_ttft", "TTFT %.0f ms", 1000}} {
		if value, measured := r.Metrics[figure.key]; measured {
			figures = append(figures, fmt.Sprintf(figure.format, value*figure.scale))
		}
	}
	for _, mark := range r.Marks {
		if mark.Kind == result.MarkSimulated {
			figures = append(figures, string(mark.Kind))
		} else {
			figures = append(figures, mark.String())
		}
	}
	if r.Reused.From != "" {
		p.untried++
		figures = append(figures, "reused from "+r.End.Local().Format("2006-01-02 15:04"))
	}
	p.print(line + strings.Join(figures, ", "))
}

// end counts a point that has ended, and returns the start of its line.
func (p *runProgress) end(l result.Labels) string {
	p.ended++
	line := fmt.Sprintf("[%d/%d] %s %s conc %d", p.ended, p.planned, cmp.Or(l.Config, l.Model), l.Topology, l.Conc)
	if l.Repeat > 0 {
		line += fmt.Sprintf(", repeat %d", l.Repeat+1)
	}
	if l.Experiment != "" {
		line += " (" + l.Experiment + ")"
	}
	return line + ": "
}

func (p *runProgress) once(text string) {
	if !p.said[text] {
		p.said[text] = true
		p.print(text)
	}
}

// print writes text, which may come from a server's log, without its control characters.
func (p *runProgress) print(text string) {
	for line := range strings.SplitSeq(text, "\n") {
		fmt.Fprintln(p.status, chart.Printable(strings.ReplaceAll(line, "\t", " ")))
	}
}

func (p *runProgress) lines() []string {
	const mostJobs = 10
	p.mu.Lock()
	defer p.mu.Unlock()
	done, lines := float64(p.ended), []string{""}
	for _, name := range slices.Sorted(maps.Keys(p.doing)) {
		done += p.doing[name].done
		lines = append(lines, "  "+p.doing[name].text)
	}
	elapsed := time.Since(p.began)
	lines[0] = fmt.Sprintf("%d of %d points done in %v", p.ended, p.planned, elapsed.Round(time.Second))
	if worked := done - float64(p.untried); worked >= 0.5 {
		left := time.Duration(float64(elapsed) * (float64(p.planned) - done) / worked)
		lines[0] += fmt.Sprintf(", about %v left", left.Round(time.Second))
	}
	return lines[:min(len(lines), 1+mostJobs)]
}
