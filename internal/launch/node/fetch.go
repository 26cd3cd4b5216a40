package node

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"infersweep/internal/hub"
	"infersweep/internal/launch/container"
)

// Remark starts a line of a node's output that is meant for the user.
const Remark = "infersweep-remark "

// Fetch is an image, or else a model of the hub, that a node is to have.
type Fetch struct {
	Runtime container.Runtime `json:"runtime,omitempty"`
	Image   *container.Image  `json:"image,omitempty"`
	Model   string            `json:"model,omitempty"`
	Cache   string            `json:"cache,omitempty"`
}

// Get carries out a Fetch given as JSON.
func Get(ctx context.Context, request string, out io.Writer) error {
	var f Fetch
	if err := json.Unmarshal([]byte(request), &f); err != nil {
		return err
	}
	say := func(text string) { fmt.Fprintln(out, Remark+text) }
	if f.Image != nil {
		return f.Image.Fetch(ctx, f.Runtime, say)
	}
	client := hub.FromEnvironment()
	client.Cache = f.Cache
	_, err := client.Snapshot(ctx, f.Model, "", say)
	return err
}
