package secrets

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"devrunner/proto/fault"
)

func TestAStoreThatHangsIsAskedOnceAndGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		defer func(real chan struct{}) { turn = real }(turn)
		turn = make(chan struct{}, 1)
		var asked atomic.Int32
		answered := make(chan struct{})
		dialog := func(context.Context) (string, error) {
			asked.Add(1)
			<-answered
			return "token", nil
		}
		for range 3 {
			if _, err := ask(t.Context(), CodeMissing, dialog); !fault.Is(err, CodeMissing) || !strings.Contains(err.Error(), "dialog") {
				t.Errorf("got %v", err)
			}
		}
		close(answered)
		if got, err := ask(t.Context(), CodeMissing, dialog); got != "token" || asked.Load() != 2 {
			t.Errorf("got %q, %v after %d requests", got, err, asked.Load())
		}
		synctest.Wait()
	})
}

func TestTokensAreCleanedOrRefused(t *testing.T) {
	if got, ok := clean("\uFEFFghp_abc\r\n"); got != "ghp_abc" || !ok {
		t.Errorf("got %q, %t", got, ok)
	}
	for _, typed := range []string{"", "\n", "Bearer ghp_abc", "ghp_abc\nX-Other: 1", "g\x00h\x00p\x00", "ghp_é", strings.Repeat("x", MaxTokenBytes+1)} {
		if _, ok := clean(typed); ok {
			t.Errorf("%q passes", typed)
		}
	}
}
