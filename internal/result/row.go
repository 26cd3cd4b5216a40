package result

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"
)

// row is the part of upstream's aggregate row that does not depend on the
// topology. All that upstream has no key for is nested under one key, which its
// tools pass over.
type row struct {
	Hardware     string    `json:"hw"`
	Conc         int       `json:"conc"`
	Image        string    `json:"image"`
	Model        string    `json:"model"`
	ModelPrefix  string    `json:"infmax_model_prefix"`
	Framework    string    `json:"framework"`
	Precision    string    `json:"precision"`
	SpecDecoding string    `json:"spec_decoding"`
	Disagg       bool      `json:"disagg"`
	Fingerprint  string    `json:"recipe_fingerprint"`
	ISL          int       `json:"isl"`
	OSL          int       `json:"osl"`
	Scenario     string    `json:"scenario_type,omitempty"`
	Router       Router    `json:"router,omitzero"`
	KVTransfer   string    `json:"kv_p2p_transfer,omitempty"`
	Multinode    bool      `json:"is_multinode"`
	Ours         additions `json:"infersweep,omitzero"`
}

type additions struct {
	Status     Status `json:"status"`
	Reason     string `json:"reason,omitempty"`
	Marks      Marks  `json:"marks,omitempty"`
	Config     string `json:"config,omitempty"`
	Variant    string `json:"variant,omitempty"`
	Cluster    string `json:"cluster,omitempty"`
	Load       string `json:"load,omitempty"`
	Repeat     int    `json:"repeat,omitempty"`
	Experiment string `json:"experiment,omitempty"`
	// Layout is set where upstream's keys would not give the topology back.
	Layout *Topology `json:"topology,omitempty"`
	Provenance
}

// Upstream writes these two in every row, with or without a power sampler.
const (
	powerValid         = "power_valid"
	powerSchema        = "power_metric_schema_version"
	powerSchemaVersion = 2
)

// MarshalJSON writes the result as upstream's aggregate row.
func (r Result) MarshalJSON() ([]byte, error) {
	head := row{
		Hardware: r.Hardware, Conc: r.Conc, Image: r.Image, Model: r.Model, ModelPrefix: r.ModelPrefix,
		Framework: r.Framework, Precision: r.Precision, SpecDecoding: r.SpecDecoding,
		Disagg: r.Topology.Disagg, Fingerprint: r.Fingerprint, ISL: r.ISL, OSL: r.OSL,
		Router: r.Router, KVTransfer: r.KVTransfer, Multinode: r.Topology.Multinode,
		Ours: additions{
			Status: r.Status, Reason: r.Reason, Marks: r.Marks, Config: r.Config, Variant: r.Variant,
			Cluster: r.Cluster, Load: r.Load, Repeat: r.Repeat, Experiment: r.Experiment, Provenance: r.Provenance,
		},
	}
	if r.Agentic() {
		head.Scenario = agenticScenario
	}
	topology := r.Topology.Normal()
	tail := topologyCells(topology)
	if back := maps.Clone(tail).takeTopology(topology.Multinode, topology.Disagg); back != topology {
		head.Ours.Layout = &topology
	}
	tail[powerSchema], tail[powerValid] = powerSchemaVersion, 0
	for name, value := range r.Metrics {
		tail[name] = value
	}
	first, err := json.Marshal(head)
	if err != nil {
		return nil, err
	}
	second, err := json.Marshal(tail)
	if err != nil {
		return nil, err
	}
	first[len(first)-1] = ','
	return append(first, second[1:]...), nil
}

// UnmarshalJSON reads an aggregate row, upstream's or ours. Every number that
// is no label becomes a metric.
func (r *Result) UnmarshalJSON(data []byte) error {
	var head row
	if err := json.Unmarshal(data, &head); err != nil {
		return err
	}
	var rest cells
	if err := json.Unmarshal(data, &rest); err != nil {
		return err
	}
	ours := head.Ours
	*r = Result{
		Labels: Labels{
			Config: ours.Config, Variant: ours.Variant, Cluster: ours.Cluster, Load: ours.Load,
			Repeat: ours.Repeat, Experiment: ours.Experiment,
			Model: head.Model, ModelPrefix: head.ModelPrefix, Hardware: head.Hardware,
			Framework: head.Framework, Precision: head.Precision, SpecDecoding: head.SpecDecoding,
			Image: head.Image, Fingerprint: head.Fingerprint, ISL: head.ISL, OSL: head.OSL, Conc: head.Conc,
			Router: head.Router, KVTransfer: head.KVTransfer,
			Topology: rest.takeTopology(head.Multinode, head.Disagg),
		},
		Status: cmp.Or(ours.Status, OK), Reason: ours.Reason, Marks: ours.Marks, Provenance: ours.Provenance,
		Metrics: rest.metrics(),
	}
	if ours.Layout != nil {
		r.Topology = *ours.Layout
	}
	return r.Validate()
}

// cells are the keys of a row whose names are not fixed.
type cells map[string]any

func topologyCells(t Topology) cells {
	c := cells{}
	if !t.Multinode {
		c.putRole("", t.Prefill)
		return c
	}
	for name, role := range map[string]Role{"prefill": t.Prefill, "decode": t.Decode} {
		c.putRole(name+"_", role)
		c[name+"_num_workers"], c["num_"+name+"_gpu"] = role.Workers, role.GPUs
		if role.Hardware != "" {
			c[name+"_hw"] = role.Hardware
		}
	}
	return c
}

func (c cells) putRole(prefix string, r Role) {
	// Upstream's tools count GPUs from TP, so that is what an unknown TP must say.
	c[prefix+"tp"], c[prefix+"ep"] = cmp.Or(r.TP, r.GPUs), r.EP
	c[prefix+"pp"], c[prefix+"dcp_size"], c[prefix+"pcp_size"] = max(r.PP, 1), max(r.DCP, 1), max(r.PCP, 1)
	c[prefix+"dp_attention"] = strconv.FormatBool(r.DPAttention)
}

// takeTopology removes the topology's keys and returns what they say.
func (c cells) takeTopology(multinode, disagg bool) Topology {
	t := Topology{Multinode: multinode, Disagg: disagg}
	if !multinode {
		t.Prefill = c.takeRole("")
		t.Prefill.GPUs = t.Prefill.TP * t.Prefill.PP * t.Prefill.PCP
		return t.Normal()
	}
	for name, role := range map[string]*Role{"prefill": &t.Prefill, "decode": &t.Decode} {
		*role = c.takeRole(name + "_")
		role.Workers, role.GPUs = c.takeInt(name+"_num_workers"), c.takeInt("num_"+name+"_gpu")
		role.Hardware, _ = c[name+"_hw"].(string)
	}
	return t.Normal()
}

func (c cells) takeRole(prefix string) Role {
	return Role{
		TP: c.takeInt(prefix + "tp"), EP: c.takeInt(prefix + "ep"), PP: c.takeInt(prefix + "pp"),
		DCP: c.takeInt(prefix + "dcp_size"), PCP: c.takeInt(prefix + "pcp_size"),
		DPAttention: strings.EqualFold(fmt.Sprint(c[prefix+"dp_attention"]), "true"),
	}.normal()
}

func (c cells) takeInt(key string) int {
	defer delete(c, key)
	if n, ok := c[key].(float64); ok {
		return int(n)
	}
	n, _ := c[key].(int)
	return n
}

func (c cells) metrics() Metrics {
	m := make(Metrics, len(c))
	for name, value := range c {
		if n, ok := value.(float64); ok {
			m[name] = n
		}
	}
	for _, label := range []string{"conc", "isl", "osl"} {
		delete(m, label)
	}
	if m[powerValid] == 0 {
		delete(m, powerValid)
		delete(m, powerSchema)
	}
	return m
}
