package example

import (
	"embed"
	"io/fs"
	"os"
)

//go:embed agentic
var agentic embed.FS

// AddAgentic adds a config that replays agent traces to the project in dir.
func AddAgentic(dir string) error {
	files, err := fs.Sub(agentic, "agentic")
	if err != nil {
		return err
	}
	return os.CopyFS(dir, files)
}
