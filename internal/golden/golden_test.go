package golden

import (
	"slices"
	"testing"
	"testing/fstest"
)

func TestLoadTakesEveryModeOfAModelsFiles(t *testing.T) {
	fsys := fstest.MapFS{
		Dir + "/lynx_mtp.yaml":    {Data: []byte("_metadata: {by: hand}\nlynx:\n  thinking_on: {1: 1.8, 2: 2.50}\n  thinking_off: {2: 2}\n")},
		Dir + "/lynx-draft.yaml":  {Data: []byte("lynx:\n  thinking_on: {2: 2.5, 3: high}\n")},
		Dir + "/lynx2_other.yaml": {Data: []byte("lynx2:\n  thinking_on: {2: 9}\n")},
	}
	curves, findings := Load(fsys, "lynx")
	if got := Values(curves, 2); !slices.Equal(got, []float64{2, 2.5}) {
		t.Errorf("at draft length 2: %v", got)
	}
	if got := Values(curves, 0); !slices.Equal(got, []float64{1.8, 2, 2.5}) {
		t.Errorf("at any length: %v", got)
	}
	if len(findings) != 1 || findings[0].Pos.String() != Dir+"/lynx-draft.yaml:2" {
		t.Errorf("findings: %v", findings)
	}
	newer := fstest.MapFS{"infx/" + Dir + "/lynx_mtp.yaml": {Data: []byte("source_run: 7\nlynx: {thinking_on: {1: 1.5}}\n")}}
	if curves, findings := Load(newer, "lynx"); len(curves) != 1 || findings != nil {
		t.Errorf("in the newer layout: %v, %v", curves, findings)
	}
	if curves, findings := Load(fstest.MapFS{}, "lynx"); curves != nil || findings != nil {
		t.Errorf("without the folder: %v, %v", curves, findings)
	}
}

func TestSameComparesTwoDecimals(t *testing.T) {
	if !Same(1.78+1, 2.78) || Same(2.49, 2.5) {
		t.Error("want equality at two decimals")
	}
}
