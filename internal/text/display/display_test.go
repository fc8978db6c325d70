package display

import "testing"

func TestCellQuotesWhatASpreadsheetWouldRun(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "a=b": "a=b", " a": " a",
		"=1": "'=1", "+1": "'+1", "-1": "'-1", "@a": "'@a", " =1": "' =1", "\ta": "'\ta", "\ra": "'\ra",
	} {
		if got := Cell(text); got != want {
			t.Errorf("Cell(%q) = %q, want %q", text, got, want)
		}
	}
}
