package curve

import (
	"encoding/json"

	"infersweep/internal/result"
)

// source is what JSON says about the result behind a point.
type source struct {
	Conc     int          `json:"conc"`
	Topology string       `json:"topology"`
	GPUs     int          `json:"gpus"`
	Marks    result.Marks `json:"marks"`
	Config   string       `json:"config,omitempty"`
	Variant  string       `json:"variant,omitempty"`
	Load     string       `json:"load,omitempty"`
	Image    string       `json:"image,omitempty"`
	Client   string       `json:"client,omitempty"`
	Run      string       `json:"run"`
}

func sourceOf(r *result.Result) source {
	return source{
		Conc: r.Conc, Topology: r.Topology.String(), GPUs: r.Topology.GPUs(), Marks: append(result.Marks{}, r.Marks...),
		Config: r.Config, Variant: r.Variant, Load: r.Load, Image: r.Image, Client: r.Client, Run: r.MeasuredIn(),
	}
}

// MarshalJSON writes the point's place, and what tells it from its neighbours.
func (p Point) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		X        float64 `json:"x"`
		Y        float64 `json:"y"`
		Frontier bool    `json:"frontier"`
		Repeats  int     `json:"repeats"`
		XError   float64 `json:"x_error_95,omitempty"`
		YError   float64 `json:"y_error_95,omitempty"`
		source
	}{p.X, p.Y, p.Frontier, p.Repeats, p.XError, p.YError, sourceOf(p.Result)})
}

// MarshalJSON writes which point was left out, and why.
func (o Omission) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		source
		Reason string `json:"reason"`
	}{sourceOf(o.Result), o.Reason})
}
