// Package version names this build, for the command line and for results.
package version

import "runtime/debug"

// String is the module version that the Go tool stamped into the binary: a
// tag, a commit's pseudo-version, or "(devel)".
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
