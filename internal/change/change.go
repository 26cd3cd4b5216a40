// Package change says what a change to a catalog's tree does to its points. It
// holds the one definition of an affected config: one whose entry, planned rows,
// selected recipe variants or scripts differ, comments and spacing aside.
package change

import (
	"slices"

	"infersweep/internal/reach"
)

// Status is what happened to a config or a point.
type Status string

// What is unaffected has no status, and is left out.
const (
	Added   Status = "added"
	Removed Status = "removed"
	Altered Status = "altered"
)

// Config is one affected config.
type Config struct {
	Key    string `json:"key"`
	Status Status `json:"status"`
	// EntryChanged says that the master entry differs as parsed data.
	EntryChanged bool    `json:"entry_changed"`
	Files        []File  `json:"files"`
	Points       []Point `json:"points"`

	// Base is nil if the config is new or could not be read, and Head if it is removed.
	Base *reach.Config `json:"-"`
	Head *reach.Config `json:"-"`
}

// Compare returns the affected configs in the order of the head's catalog, and
// then the removed ones. Nothing is said of an entry that cannot be read in
// the head, or whose master file cannot be read on either side.
func Compare(base, head *reach.Index) []*Config {
	configs := make([]*Config, len(head.Configs))
	reach.Each(head.Configs, func(i int, now *reach.Config) {
		if before := base.Config(now.Key); before != nil {
			configs[i] = compareConfig(before, now)
		} else if !slices.Contains(base.Unread, now.KeyPos.File) {
			configs[i] = &Config{Key: now.Key, Status: Added, EntryChanged: true, Files: []File{}, Points: allPoints(now, Added), Head: now}
			if base.IsBroken(now.Key) {
				configs[i].Status = Altered
			}
		}
	})
	for _, gone := range base.Configs {
		if head.Config(gone.Key) == nil && !head.IsBroken(gone.Key) && !slices.Contains(head.Unread, gone.KeyPos.File) {
			configs = append(configs, &Config{Key: gone.Key, Status: Removed, EntryChanged: true, Files: []File{}, Points: allPoints(gone, Removed), Base: gone})
		}
	}
	return slices.DeleteFunc(configs, func(c *Config) bool { return c == nil })
}

// compareConfig returns nil if the config is unaffected.
func compareConfig(base, head *reach.Config) *Config {
	c := &Config{Key: head.Key, Status: Altered, EntryChanged: !base.Node.Equal(head.Node), Files: []File{}, Points: []Point{}, Base: base, Head: head}
	if !c.EntryChanged && slices.EqualFunc(base.Rows, head.Rows, sameInputs) {
		return nil
	}
	c.comparePoints()
	if !c.EntryChanged && len(c.Files)+len(c.Points) == 0 {
		return nil
	}
	return c
}

// sameInputs is the quick test for two rows of equal entries. Revisions share
// what they parse, so equal files are equal pointers.
func sameInputs(a, b *reach.Row) bool {
	if (a.Recipe != nil && b.Recipe != nil) && (a.Recipe.File != b.Recipe.File || a.Recipe.Document != b.Recipe.Document) {
		return false
	}
	return b.Golden == nil && slices.Equal(a.Scripts, b.Scripts) && slices.Equal(a.Variants(), b.Variants()) &&
		len(a.Jobs) == len(b.Jobs) && (len(a.Jobs) == 0 || sameHardware(a, b))
}

// sameHardware compares the fields of a row that come from the runners file.
func sameHardware(a, b *reach.Row) bool {
	x, y := a.Jobs[0].TotalCPUDRAMGB, b.Jobs[0].TotalCPUDRAMGB
	return a.Jobs[0].NodeCount == b.Jobs[0].NodeCount && (x == y || x != nil && y != nil && *x == *y)
}
