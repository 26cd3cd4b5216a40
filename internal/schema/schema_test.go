package schema

import (
	"slices"
	"testing"
)

func TestSchemasFollowTheTypesTags(t *testing.T) {
	config := Masters().Others.(*Schema)
	point := config.Properties["scenarios"].Properties["fixed-seq-len"].Items.Properties["search-space"].Items
	if !slices.Contains(config.Required, "image") || config.Others != false || *point.Properties["tp"].Minimum != 1 {
		t.Errorf("a config: %+v", config)
	}
	if spec := point.Properties["spec-decoding"]; spec.Default != "none" || !slices.Contains(spec.Enum, any("mtp")) || slices.Contains(spec.Enum, nil) {
		t.Errorf("spec-decoding: %+v", spec)
	}
	if cluster := Runners().Properties["clusters"].Others.(*Schema); cluster.Others != nil || cluster.Properties["arch"] == nil {
		t.Errorf("a cluster takes further keys: %+v", cluster)
	}
}

func TestVariantsRequireNothingAndZipsTakeLists(t *testing.T) {
	forms := Recipe().Definitions
	if !slices.Contains(forms["flat1"].Required, "resources") || forms["part1"].Required != nil {
		t.Errorf("required: %v and %v", forms["flat1"].Required, forms["part1"].Required)
	}
	if engine := forms["flat2"].Properties["engine"].AnyOf; engine[0].Type[0] != "string" || engine[1].Properties["type"].Enum == nil {
		t.Errorf("an engine is a name or a map: %+v", engine)
	}
	if script := forms["zip2"].Properties["setup_script"].AnyOf; script[0].Type[0] != "string" || script[1].Items.Type[0] != "string" {
		t.Errorf("in a zip: %+v", script)
	}
}
