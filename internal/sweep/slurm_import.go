package sweep

import (
	"context"
	"encoding/json"
	"io"

	"infersweep/internal/launch/container"
	"infersweep/internal/launch/node"
	"infersweep/internal/launch/slurm"
)

// Import makes an image's squash file on a compute node, holding no GPU. store is the folder that the nodes see.
func (s *Slurm) Import(ctx context.Context, store string, image container.Image, out io.Writer) (err error) {
	if s.binary, err = s.nodeBinary(); err != nil {
		return err
	}
	self, err := s.installBinary(store)
	if err != nil {
		return err
	}
	request, _ := json.Marshal(node.Fetch{Runtime: container.Pyxis, Image: &image}) // plain data always encodes
	return slurm.Errand(ctx, s.Record.Slurm, s.Record.Slurm.Squash.ImportStepArgs, []string{self, "node", "--fetch", string(request)}, out)
}
