// Package load sends requests to an OpenAI-compatible server, times the
// streamed replies and gives one Record for each.
package load

// SimulatedHeader is the response header by which a simulated engine says what
// it is. Its value names the simulated chip.
const SimulatedHeader = "X-Infersweep-Simulated"
