package replay

import (
	"cmp"
	"context"
	"errors"

	"infersweep/internal/result"
	"infersweep/internal/trace"
)

// Data is the traces of a replay, and where they came from. Replays may share it.
type Data struct {
	*trace.Set
	Source result.Dataset
}

// Read fetches the traces if they are a data set, and reads them.
func (s Settings) Read(ctx context.Context) (*Data, error) {
	data, filter := &Data{Source: result.Dataset{SourceType: "file", Paths: s.Traces}}, s.Filter
	paths, err := s.Traces, error(nil)
	if dataset, named := trace.FindDataset(paths[0]); named && len(paths) == 1 {
		data.Source = result.Dataset{SourceType: "public_dataset", Loader: dataset.Loader, Name: dataset.Name, Split: "train"}
		paths, filter.First = make([]string, 1), cmp.Or(filter.First, StandardTraces)
		if paths[0], err = dataset.Fetch(ctx); err != nil {
			return nil, err
		}
	}
	if data.Set, err = trace.Read(ctx, paths, filter); err != nil {
		return nil, err
	}
	data.Source.Entries, data.Source.Checksum = len(data.Traces), data.Checksum()
	return data, nil
}

func (d *Data) check() error {
	if d.OpenLoop() && len(d.Traces) > 1 {
		return errors.New("a Mooncake trace sets its own pace, so it can only be replayed alone")
	}
	return nil
}
