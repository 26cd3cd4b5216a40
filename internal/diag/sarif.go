package diag

import (
	"net/url"
	"path"
	"strings"
)

// SARIF is a log in the Static Analysis Results Interchange Format, 2.1.0.
type SARIF struct {
	Version string     `json:"version"`
	Runs    []sarifRun `json:"runs"`
}

type sarifRun struct {
	Tool struct {
		Driver struct {
			Name    string      `json:"name"`
			Version string      `json:"version"`
			Rules   []sarifRule `json:"rules"`
		} `json:"driver"`
	} `json:"tool"`
	Results []sarifResult `json:"results"`
}

type sarifText struct {
	Text string `json:"text"`
}

type sarifRule struct {
	ID               string    `json:"id"`
	ShortDescription sarifText `json:"shortDescription"`
}

type sarifResult struct {
	RuleID    string          `json:"ruleId"`
	Level     Severity        `json:"level"`
	Message   sarifText       `json:"message"`
	Locations []sarifLocation `json:"locations"`
}

type sarifLocation struct {
	Physical struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region struct {
			StartLine int `json:"startLine"`
		} `json:"region"`
	} `json:"physicalLocation"`
}

// SARIF returns the findings as one run of this version of infersweep. The
// tree's root is the folder prefix of its repository; describe sums up a rule.
func (l List) SARIF(version, prefix string, describe func(rule string) string) SARIF {
	run := sarifRun{Results: []sarifResult{}}
	driver := &run.Tool.Driver
	driver.Name, driver.Version, driver.Rules = "infersweep", version, []sarifRule{}
	// In a message, braces would be placeholders and brackets could start a link.
	escape := strings.NewReplacer("{", "{{", "}", "}}", "[", `\[`, "]", `\]`)
	described := map[string]bool{}
	for _, r := range l.Records() {
		if !described[r.Rule] {
			described[r.Rule] = true
			driver.Rules = append(driver.Rules, sarifRule{r.Rule, sarifText{describe(r.Rule)}})
		}
		var at sarifLocation
		at.Physical.Artifact.URI = (&url.URL{Path: path.Join(prefix, r.File)}).String()
		at.Physical.Region.StartLine = r.Line
		run.Results = append(run.Results, sarifResult{r.Rule, r.Severity, sarifText{escape.Replace(r.Message)}, []sarifLocation{at}})
	}
	return SARIF{"2.1.0", []sarifRun{run}}
}
