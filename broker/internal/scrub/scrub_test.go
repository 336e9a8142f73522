package scrub

import (
	"os"
	"strings"
	"testing"
	"unicode/utf8"
)

func scrubbed(t *testing.T, writes ...string) string {
	t.Helper()
	out, in, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	go func() {
		defer in.Close()
		for _, text := range writes {
			_, _ = in.WriteString(text)
		}
	}()
	var all strings.Builder
	Copy(out, func(text []byte) {
		if all.Write(text); !utf8.Valid(text) {
			t.Errorf("a character was cut in two")
		}
	})
	return all.String()
}

func TestCopyCleansAndRedacts(t *testing.T) {
	filler := strings.Repeat("Ab3", 12)
	key := "-----BEGIN RSA PRIVATE" + " KEY-----"
	long := strings.Repeat("世", 100_000)
	for _, c := range []struct{ given, want string }{
		{"\x1b[1;31mred\x1b[0m \x1b]8;;file:///x\x07link\x1b]8;;\x1b\\\x1b(B.", "red link."},
		{"a\r\nb\rc\n\n", "a\nb\nc\n\n"},
		{long, long},
		{"token ghp_" + filler + " end", "token [redacted:github-token] end"},
		{"ghp_\x1b[0m" + filler, "[redacted:github-token]"},
		{"npm_" + filler + " npm_config_user_agent", "[redacted:npm-token] npm_config_user_agent"},
		{"AKIA" + strings.Repeat("A", 16), "[redacted:aws-key]"},
		{"sk-" + filler + " task-" + filler, "[redacted:api-key] task-" + filler},
		{"Authorization: Bearer " + filler, "Authorization: Bearer [redacted:bearer-token]"},
		{"postgres://me:hunter2@db/x http://localhost:80/@scope", "postgres://me:[redacted:password]@db/x http://localhost:80/@scope"},
		{"DB_PASSWORD=correcthorse\nGH_TOKEN=ghp_" + filler, "DB_PASSWORD=[redacted:secret]\nGH_TOKEN=[redacted:github-token]"},
		{"a\n" + key + "\n" + filler + "\n" + filler + "==\n-----END RSA PRIVATE KEY-----\nok\n", "a\n[redacted:private-key]\nok\n"},
		{`{"k":"` + key + `\n` + filler + `\n-----END RSA PRIVATE KEY-----"}` + "\nok\n", `{"k":"[redacted:private-key]"}` + "\nok\n"},
		{"expected " + key + "\n3 tests failed.\n", "expected [redacted:private-key]\n3 tests failed.\n"},
	} {
		if got := scrubbed(t, c.given); got != c.want {
			t.Errorf("%.80q gave %.200q, want %.200q", c.given, got, c.want)
		}
	}
}

func TestSecretAtTheEndOfAFullBufferIsWhole(t *testing.T) {
	start := strings.Repeat("x", bufferBytes-10) + " "
	if got := scrubbed(t, start+"ghp_"+strings.Repeat("a", 36)); got != start+"[redacted:github-token]" {
		t.Errorf("the output ends in %q", got[len(start):])
	}
}

func TestLineEndSplitOverTwoReadsIsOne(t *testing.T) {
	var c cleaner
	if got := string(c.clean([]byte("a\r"))) + string(c.clean([]byte("\nb\n"))); got != "a\nb\n" {
		t.Errorf("got %q", got)
	}
}
