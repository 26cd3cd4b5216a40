// Package result turns a load's records into figures, and holds the one type
// of a measured point, to and from upstream's file formats.
package result

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
)

// Result is one measured point. Its JSON form is upstream's aggregate row.
type Result struct {
	Labels
	Provenance
	Status  Status
	Reason  string // why the status is not OK
	Marks   Marks
	Metrics Metrics
	// Replay is the whole aggregate of an agentic point that has just been measured.
	Replay *Replay

	// The store sets these two on the points it returns.
	Run    string
	Origin Origin
}

// Status says whether a point's figures may be used. Only OK points reach a curve.
type Status string

// A Partial point was cut short, as by Ctrl-C. A Profiled one ran under the engine's profiler.
const (
	OK       Status = "ok"
	Failed   Status = "failed"
	Partial  Status = "partial"
	Profiled Status = "profiled"
)

// Origin says whose a result is.
type Origin string

// Own results were measured into this store.
const Own Origin = "own"

// Provenance says how a point came about.
type Provenance struct {
	Client     string  `json:"client,omitempty"` // the load client and its version
	Seed       *uint32 `json:"seed,omitempty"`
	Deployment string  `json:"deployment,omitempty"` // the deployment's identity
	Point      string  `json:"point,omitempty"`      // the point's identity
	// Lineup holds the identity of every deployment that the config stood for at
	// this sequence length, whether or not this run measured it. It tells which
	// older points an edit to the config has made obsolete.
	Lineup   []string  `json:"lineup,omitempty"`
	Commands []Command `json:"commands,omitempty"`
	Start    time.Time `json:"start,omitzero"`
	End      time.Time `json:"end,omitzero"` // of two measurements of a point, the later end wins

	Container     string `json:"container_runtime,omitempty"`
	ImageDigest   string `json:"image_digest,omitempty"`
	ModelRevision string `json:"model_revision,omitempty"`
	// Fabric is what the workers' nodes had between them, such as "rdma" or "tcp".
	Fabric       string `json:"fabric,omitempty"`
	DPLaunchMode string `json:"dp_launch_mode,omitempty"`
	// ForcedAcceptance is the mean number of tokens per speculative step, where one was forced.
	ForcedAcceptance float64 `json:"forced_acceptance_length,omitempty"`
	// Startup and Took are the seconds that the point's server needed to get
	// ready, and that the point then held it, warm-up included.
	Startup float64 `json:"startup_seconds,omitempty"`
	Took    float64 `json:"point_seconds,omitempty"`
	Added   bool    `json:"added_by_search,omitempty"`
	Blame   Blame   `json:"blame,omitempty"` // for a failed point
	Reused  Reuse   `json:"reused,omitzero"`
}

// Blame says what kind of fault failed a point, and so whether to try it again.
type Blame string

// Only a fault of the infrastructure is worth another try.
const (
	BlameInfrastructure Blame = "infrastructure"
	BlameRecipe         Blame = "recipe"
	BlameOverload       Blame = "overload" // the server ran out of memory under the load
)

// Reuse marks a measurement that a later run took over in place of repeating it.
type Reuse struct {
	From string    `json:"from"` // the run that measured it
	At   time.Time `json:"at"`
}

// Standing is when the point was last known to describe its config.
func (r Result) Standing() time.Time {
	if r.Reused.From != "" {
		return r.Reused.At
	}
	return r.End
}

// MeasuredIn is the run that measured the point.
func (r Result) MeasuredIn() string { return cmp.Or(r.Reused.From, r.Run) }

// Command is one of the processes behind a point.
type Command struct {
	Name string `json:"name"` // its part, such as "server" or "client"
	Line string `json:"line"` // as a shell would take it, without secrets
}

// New makes the result of a load. Where labels give no model, concurrency or
// load, the load's own stand. Of the provenance it fills in what b knows: the
// client, the seed and the times.
func New(labels Labels, b *Bench) (Result, error) {
	labels.Model = cmp.Or(labels.Model, b.ModelID)
	if labels.Conc == 0 && b.MaxConcurrency != nil {
		labels.Conc = *b.MaxConcurrency
	}
	if rate := float64(b.RequestRate); labels.Load == "" && rate > 0 && !math.IsInf(rate, 1) {
		labels.Load = fmt.Sprintf("rate %g/s, burstiness %g", rate, b.Burstiness)
	}
	labels.Topology = labels.Topology.Normal()
	r := Result{Labels: labels, Marks: slices.Clone(b.Marks()), Metrics: Metrics{}}
	r.Status, r.Reason = verdict(b)
	r.Start, r.End = unixTime(b.StartUnix), unixTime(b.EndUnix)
	if b.Extra != nil {
		r.Client, r.Seed = b.Extra.Client, new(b.Extra.Seed)
	}
	if err := r.Topology.validate(); err != nil {
		return Result{}, err
	}
	if b.Completed > 0 {
		r.Metrics.addThroughput(b.TotalTokenThroughput, b.OutputThroughput, r.Topology)
	}
	for _, latency := range b.Latency {
		for _, stat := range latency.Stats {
			r.Metrics.addLatency(stat.Name+"_"+latency.Name, stat.MS)
		}
	}
	return r, nil
}

// NewFailed makes the result of a point that failed before any load was measured.
func NewFailed(labels Labels, reason string) Result {
	labels.Topology = labels.Topology.Normal()
	return Result{Labels: labels, Status: Failed, Reason: reason, Metrics: Metrics{}, Provenance: Provenance{End: time.Now().UTC()}}
}

func verdict(b *Bench) (Status, string) {
	for _, mark := range b.Marks() {
		if mark.Kind == MarkPartial {
			return Partial, mark.Reason
		}
	}
	if !b.Failed() {
		return OK, ""
	}
	reason := fmt.Sprintf("%d of %d requests failed", b.NumPrompts-b.Completed, b.NumPrompts)
	if b.Extra != nil && len(b.Extra.Failures) > 0 {
		commonest := slices.MaxFunc(b.Extra.Failures, func(x, y FailureCount) int { return x.Count - y.Count })
		reason += ": " + cmp.Or(commonest.Example, commonest.Cause)
	}
	return Failed, reason
}

func unixTime(seconds float64) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	return time.UnixMicro(int64(math.Round(seconds * 1e6))).UTC()
}

// Validate refuses a result that could not be stored and read back.
func (r Result) Validate() error {
	switch r.Status {
	case OK:
		return r.Topology.validate()
	case Failed, Partial, Profiled:
		return nil
	}
	return fmt.Errorf("status is %q; want %s, %s, %s or %s", r.Status, OK, Failed, Partial, Profiled)
}

// Series is what the points of one curve have in common. Topologies are pooled.
type Series struct {
	Model        string `json:"model"`
	Hardware     string `json:"hardware"`
	Framework    string `json:"framework"`
	Precision    string `json:"precision"`
	SpecDecoding string `json:"spec_decoding"`
	ISL          int    `json:"isl"`
	OSL          int    `json:"osl"`
	Origin       Origin `json:"origin"`
	Cluster      string `json:"cluster"`
	Simulated    bool   `json:"simulated"`
	Experiment   string `json:"experiment,omitempty"`
}

// Series names the curve that the point belongs to.
func (r Result) Series() Series {
	return Series{
		Model: cmp.Or(r.ModelPrefix, r.Model), Hardware: r.Hardware, Framework: r.Framework, Precision: r.Precision,
		SpecDecoding: cmp.Or(r.SpecDecoding, "none"), ISL: r.ISL, OSL: r.OSL,
		Origin: r.Origin, Cluster: r.Cluster, Simulated: r.Marks.Has(MarkSimulated), Experiment: r.Experiment,
	}
}
