package job

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"infersweep/internal/bench"
	"infersweep/internal/launch"
	"infersweep/internal/launch/node"
	"infersweep/internal/load"
	"infersweep/internal/recipe"
	"infersweep/internal/result"
)

// target is a server that is up, and what is known of it.
type target struct {
	url        string
	launched   *launch.Server // nil if somebody else started it
	direct     bool           // reach it without a proxy
	model      string         // as it is served; empty: as the point's labels name it
	chip       string         // set if the server is a simulator
	hardware   string
	tokenizer  string // the best for this server, where that is known
	commands   []result.Command
	ahead      map[string]built // prompts by point
	recordings recordings
	startup    float64 // seconds
	traces     string  // the folder, once it has been profiled
}

// Reach says how the load client gets to a server that somebody else runs.
func Reach(baseURL string) load.Server {
	return load.Server{URL: baseURL, APIKey: os.Getenv("OPENAI_API_KEY")}
}

func (t *target) server() load.Server {
	server := Reach(t.url)
	if t.direct {
		// Cluster nodes often have a proxy for the internet, which knows nothing of the job's nodes.
		server.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	}
	return server
}

// prove asks for one real completion.
func (t *target) prove(ctx context.Context, chat bool) error {
	client, err := load.NewClient(t.server())
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.Probe(ctx, t.model, chat); err != nil {
		return err
	}
	info, _ := client.Models(ctx) // an engine need not list its models
	t.chip = info.Simulated
	return nil
}

// describe notes what a server that the job started runs, and on what.
func (t *target) describe(spec *Spec, server *launch.Server) (err error) {
	t.launched = server
	t.noteCommands(server)
	if spec.Deployment.Engine == recipe.Sim {
		t.chip = cmp.Or(t.chip, recipe.Sim) // a router in between may drop the simulator's header
	}
	switch own := tokenizerOf(spec); {
	case t.chip != "":
		t.hardware, t.tokenizer = t.chip, bench.TokenizerBuiltin
		return nil
	case spec.Deployment.Engine == recipe.LlamaCpp:
		t.tokenizer = bench.TokenizerServer
	case len(t.ahead) > 0 || filepath.IsAbs(own):
		t.tokenizer = own
	}
	var gpus []string
	for _, host := range server.Hosts {
		gpus = append(gpus, host.GPUs...)
	}
	t.hardware, err = hardware(spec.Hardware, gpus)
	return err
}

func (t *target) noteCommands(server *launch.Server) {
	for i, line := range server.Lines() {
		t.commands = append(t.commands, result.Command{Name: server.Commands[i].Name, Line: line})
	}
}

// hardware names the chip that a point ran on: the one claimed, unless the GPUs
// call themselves by another chip's name.
func hardware(claimed string, gpus []string) (string, error) {
	gpus = slices.Compact(slices.Sorted(slices.Values(gpus)))
	if len(gpus) == 0 {
		return cmp.Or(claimed, "cpu"), nil
	}
	claimedChip, claimIsChip := node.Chip(claimed)
	found, _ := node.Chip(gpus[0])
	for _, gpu := range gpus {
		switch chip, known := node.Chip(gpu); {
		case claimIsChip && known && chip != claimedChip:
			return "", fmt.Errorf("the hardware is given as %s, but the GPUs call themselves %q", claimed, gpu)
		case claimed == "" && chip != found:
			return "", fmt.Errorf("the GPUs are of several kinds, %q; hide those not meant, or name the hardware with --hardware", gpus)
		}
	}
	return cmp.Or(claimed, found), nil
}

// annotate adds to a result what only the job knows of its server.
func (t *target) annotate(r *result.Result, client result.Command) {
	if r.Commands = slices.Clone(t.commands); client.Line != "" {
		r.Commands = append(r.Commands, client)
	}
	if t.launched != nil {
		r.Fabric = t.launched.Fabric()
	}
	if t.chip != "" && !r.Marks.Has(result.MarkSimulated) {
		r.Marks = append(r.Marks, result.Mark{Kind: result.MarkSimulated, Reason: "the engine was infersweep's simulator"})
	}
}
