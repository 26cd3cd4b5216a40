package web

import (
	"regexp"
	"strings"
	"testing"

	"infersweep/internal/curve"
	"infersweep/internal/result"
)

func TestReportStandsAlone(t *testing.T) {
	const name = `<script>"&`
	point := result.Result{
		Labels: result.Labels{ISL: 8, OSL: 8, ModelPrefix: name, Hardware: name, Image: name, Conc: 4, Topology: result.Topology{Prefill: result.Role{TP: 2, GPUs: 2}}},
		Status: result.OK, Metrics: result.Metrics{result.MedianIntvty: 41.26, result.TputPerGPU: 1234.4},
		Marks: result.Marks{{Kind: result.MarkSimulated}, {Kind: result.MarkClientLimited, Reason: name}},
	}
	var page strings.Builder
	if err := WriteReport(&page, name, curve.Build([]result.Result{point}, curve.DefaultAxes())); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"<svg", "SIMULATED", ">41.3</td>", ">1,234</td>", ">client-limited</td>", "<h1>&lt;script&gt;"} {
		if !strings.Contains(page.String(), want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	if found := regexp.MustCompile(`<script|src=|href="[^d]|url\(|@import`).FindString(page.String()); found != "" {
		t.Errorf("the page has %q", found)
	}
}
