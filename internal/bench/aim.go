package bench

import (
	"io"

	"infersweep/internal/load"
)

// Aim points a load at a server that was not up when its prompts were built.
func (p *Point) Aim(server load.Server, log io.Writer) error {
	client, err := load.NewClient(server)
	if err != nil {
		return err
	}
	p.client.Close()
	p.client, p.config.Server, p.config.Log = client, server, log
	return nil
}
