package hub

import (
	"path/filepath"
	"strings"
)

// Dataset returns the data set with a valid name. Its files are fetched and
// cached as a model's are.
func (c *Client) Dataset(name string) *Model {
	name = "datasets/" + name
	return &Model{client: c, name: name, dir: filepath.Join(c.Cache, strings.ReplaceAll(name, "/", "--")), offline: c.Offline}
}
