package files

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
)

func TestRead(t *testing.T) {
	for _, test := range []struct{ name, saved, want, wantErr string }{
		{name: "plain", saved: "hé", want: "hé"},
		{name: "empty"},
		{name: "UTF-8 with a mark", saved: "\xef\xbb\xbfhé", want: "hé"},
		{name: "UTF-16", saved: "\xff\xfeh\x00\xe9\x00", want: "hé"},
		{name: "UTF-16, big end first", saved: "\xfe\xff\x00h\x00\xe9", want: "hé"},
		{name: "gzipped with a mark", saved: fixture.Gzip("\xef\xbb\xbfhé"), want: "hé"},
		{name: "cut short", saved: fixture.Gzip("hello")[:15], wantErr: "saved.txt: unexpected EOF"},
		{name: "too large once unzipped", saved: fixture.Gzip(strings.Repeat("a", 1<<20+1)), wantErr: "saved.txt: larger than the limit of 1 MiB"},
	} {
		t.Run(test.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "saved.txt")
			if err := os.WriteFile(path, []byte(test.saved), 0o644); err != nil {
				t.Fatal(err)
			}
			got, err := Read(path, 1<<20)
			if test.wantErr != "" {
				if err == nil || !strings.HasSuffix(err.Error(), test.wantErr) {
					t.Errorf("got the error %v, want %q", err, test.wantErr)
				}
			} else if string(got) != test.want || err != nil {
				t.Errorf("got %q, %v; want %q", got, err, test.want)
			}
		})
	}
}
