package sweep

import (
	"cmp"
	"context"
	"math"
	"slices"

	"infersweep/internal/job"
	"infersweep/internal/recipe"
	"infersweep/internal/result"
	"infersweep/internal/store"
)

// Forecast is what a run would do, and what that would cost.
type Forecast struct {
	Servers []ServerForecast `json:"servers"`
	Points  struct {
		Planned int `json:"planned"`
		Reused  int `json:"reused"`
	} `json:"points"`
	ServerStarts int `json:"server_starts"`
	// GPUHours covers the servers that have a figure; Untimed counts the others.
	GPUHours float64 `json:"gpu_hours"`
	Untimed  int     `json:"untimed_servers"`
	// SuccessRates are the store's, by cluster.
	SuccessRates map[string]store.SuccessRate `json:"success_rates"`
}

// ServerForecast is one job of a Forecast.
type ServerForecast struct {
	Job      string `json:"job"`
	Topology string `json:"topology"`
	GPUs     int    `json:"gpus"`
	Script   bool   `json:"script"` // it starts a server of its own for each point
	Conc     []int  `json:"conc"`   // one for each measurement
	// GPUHours is absent where the store has timed no point like these.
	GPUHours *float64 `json:"gpu_hours,omitempty"`
}

// Foresee says what Run would do with the jobs. st is nil where there is no store yet.
func Foresee(ctx context.Context, st *store.Store, jobs []*job.Spec, options Options) (f Forecast, err error) {
	var models []string
	for _, spec := range jobs {
		f.Points.Planned += len(spec.Points)
		models = append(models, cmp.Or(spec.Points[0].Labels.ModelPrefix, spec.Points[0].Labels.Model))
	}
	f.Servers, f.SuccessRates = []ServerForecast{}, map[string]store.SuccessRate{}
	var history []result.Result
	if st != nil {
		var known []reused
		var errs [4]error
		errs[0] = recoverRuns(ctx, st)
		jobs, known, errs[1] = split(ctx, st, jobs, options.Again)
		history, errs[2] = st.Newest(ctx, store.Filter{Models: slices.Compact(models)})
		f.SuccessRates, errs[3] = st.SuccessRates(ctx, "")
		f.Points.Reused, err = len(known), cmp.Or(errs[:]...)
	}
	for _, spec := range jobs {
		f.add(spec, history)
	}
	return f, err
}

func (f *Forecast) add(spec *job.Spec, history []result.Result) {
	server := ServerForecast{Job: spec.Name, Topology: spec.Points[0].Labels.Topology.String(), GPUs: spec.GPUs()}
	server.Script = spec.Deployment != nil && spec.Deployment.Script != nil && !spec.Deployment.Script.Submits
	seconds, timed := 0.0, true
	for i, point := range spec.Points {
		server.Conc = append(server.Conc, point.Labels.Conc)
		like, found := nearestTimed(history, spec, point)
		seconds, timed = seconds+like.Took, timed && found
		if spec.Starts(i) {
			f.ServerStarts++
			seconds += like.Startup
		}
	}
	if timed {
		server.GPUHours = new(seconds * float64(server.GPUs) / 3600)
		f.GPUHours += *server.GPUHours
	} else {
		f.Untimed++
	}
	f.Servers = append(f.Servers, server)
}

// nearestTimed finds the timed point of the same config, lengths, topology and cluster whose concurrency is nearest.
func nearestTimed(history []result.Result, spec *job.Spec, point job.Point) (nearest result.Result, found bool) {
	l := point.Labels
	distance := func(r result.Result) float64 { return math.Abs(math.Log(float64(r.Conc) / float64(l.Conc))) }
	for _, r := range history {
		alike := r.Config == l.Config && r.Model == l.Model && r.Cluster == l.Cluster && r.ISL == l.ISL && r.OSL == l.OSL && r.Topology == l.Topology.Normal()
		// A rehearsal says nothing of the real engine's time, nor the other way round.
		if d := spec.Deployment; d != nil && (d.Engine == recipe.Sim) != r.Marks.Has(result.MarkSimulated) {
			continue
		}
		if alike && r.Took > 0 && (!found || distance(r) <= distance(nearest)) {
			nearest, found = r, true
		}
	}
	return nearest, found
}
