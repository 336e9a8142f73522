// Package secrets keeps the GitHub token in the system's secret store: the
// Keychain on macOS, the Secret Service on Linux. Nothing is cached, and there is no other store.
package secrets

import (
	"context"
	"errors"
	"strings"
	"time"

	"devrunner/proto/fault"
)

// The item is Local MCP Dev Runner's, so that its users have nothing to migrate.
const (
	service = "local-mcp-dev-runner-github-api-token"
	account = "github"
	label   = "devrunner GitHub token"
)

// MaxTokenBytes is far above the length of any token that GitHub issues.
const MaxTokenBytes = 1024

// CodeMissing is the code of every failure to get the token.
const CodeMissing = "GITHUB_CREDENTIAL_MISSING"

// patience leaves the owner time to answer a dialog, and a tool call time to reach GitHub.
const patience = 12 * time.Second

// Token reads the token now.
func Token(ctx context.Context) (string, error) {
	stored, err := ask(ctx, CodeMissing, read)
	if err != nil {
		return "", err
	}
	token, ok := clean(string(stored))
	if !ok {
		return "", fault.Conflict(CodeMissing, "The %s holds no GitHub token.", Store).Then("The owner stores one with `devrunner token set`.")
	}
	return token, nil
}

// HasToken asks the store without reading the token, so that no dialog appears.
func HasToken(ctx context.Context) (bool, error) { return ask(ctx, CodeMissing, exists) }

// SetToken stores the token in place of any other.
func SetToken(ctx context.Context, typed string) error {
	token, ok := clean(typed)
	if !ok {
		return fault.Invalid("GITHUB_INVALID_TOKEN", "A token is one word of at most %d printable ASCII characters.", MaxTokenBytes).
			Then("Give the token alone. Nothing was stored.")
	}
	return change(ctx, func(ctx context.Context) error { return write(ctx, []byte(token)) })
}

// RemoveToken deletes the token, if there is one.
func RemoveToken(ctx context.Context) error { return change(ctx, remove) }

// clean drops what an editor or `echo` puts around a token, and reports whether the rest fits in a header.
func clean(text string) (token string, ok bool) {
	token = strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
	return token, token != "" && len(token) <= MaxTokenBytes && !strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' })
}

func change(ctx context.Context, do func(context.Context) error) error {
	_, err := ask(ctx, "SECRET_STORE_UNAVAILABLE", func(ctx context.Context) (struct{}, error) { return struct{}{}, do(ctx) })
	return err
}

// turn admits one request at a time, so that unanswered dialogs do not pile up.
var turn = make(chan struct{}, 1)

// ask bounds a request to the store. A Keychain call cannot be cancelled, so it is left behind, holding the turn.
func ask[T any](ctx context.Context, code string, request func(context.Context) (T, error)) (none T, _ error) {
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var answer T
	done := make(chan error, 1)
	select {
	case turn <- struct{}{}:
		go func() {
			defer func() { <-turn }()
			var err error
			answer, err = request(bounded)
			done <- err
		}()
	case <-bounded.Done():
	}
	var err error
	select {
	case err = <-done:
		if err == nil {
			return answer, nil
		}
	case <-bounded.Done():
	}
	if ctx.Err() != nil {
		return none, ctx.Err()
	}
	if bounded.Err() != nil {
		err = errors.New("it did not answer in time, and may be showing a dialog")
	}
	return none, fault.Conflict(code, "The %s cannot be used: %v.", Store, err).Then(advice)
}
