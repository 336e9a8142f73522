package github

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"devrunner/broker/internal/secrets"
	"devrunner/proto/endpoint"
	"devrunner/proto/fault"
)

const (
	origin         = "https://api.github.com"
	apiVersion     = "2022-11-28"
	maxAnswerBytes = 1 << 20
	// GitHub asks for a minute's pause when it names none, and resets its limits every hour.
	defaultPause = time.Minute
	maxPause     = time.Hour
)

const adviceToRepeat = "Repeat the call later. That is safe: a repository that was created meanwhile is reported as ALREADY_EXISTS."

// Only this package's tests can replace these, so no setting can send the token elsewhere.
var (
	// A bare transport takes no proxy from the environment and follows no redirect.
	transport      = &http.Transport{DisableKeepAlives: true}
	readToken      = secrets.Token
	requestTimeout = 10 * time.Second
)

// Client talks to GitHub, and keeps quiet while it is rate limited. Its zero value is ready to use.
type Client struct {
	// resumeAt is in Unix seconds.
	resumeAt atomic.Int64
}

// session is one tool call, which is as long as the token is held.
type session struct {
	client *Client
	token  string
}

func (c *Client) begin(ctx context.Context) (session, error) {
	if err := c.checkPause(); err != nil {
		return session{}, err
	}
	token, err := readToken(ctx)
	return session{c, token}, err
}

func (c *Client) checkPause() error {
	if seconds := c.resumeAt.Load() - time.Now().Unix(); seconds > 0 {
		return errRateLimited(seconds)
	}
	return nil
}

func errRateLimited(seconds int64) error {
	return fault.Unavailable("GITHUB_RATE_LIMITED", "GitHub's rate limit is reached.").Then("Repeat the call in %d s.", seconds)
}

func (s session) send(ctx context.Context, method, path string, content any) (answer, error) {
	var body bytes.Buffer
	if content != nil {
		if err := json.NewEncoder(&body).Encode(content); err != nil {
			return answer{}, err
		}
	}
	bounded, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(bounded, method, origin+path, &body)
	if err != nil {
		return answer{}, err
	}
	request.Header = http.Header{
		"Accept":               {"application/vnd.github+json"},
		"Authorization":        {"Bearer " + s.token},
		"Content-Type":         {"application/json"},
		"User-Agent":           {"devrunner/" + endpoint.Version},
		"X-Github-Api-Version": {apiVersion},
	}
	received, err := s.exchange(request)
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return answer{}, ctx.Err()
	case err != nil && bounded.Err() != nil:
		return answer{}, fault.Unavailable("GITHUB_TIMEOUT", "GitHub did not answer within %s.", requestTimeout).Then(adviceToRepeat)
	case err != nil:
		return answer{}, fault.Unavailable("GITHUB_NETWORK_ERROR", "GitHub cannot be reached: %.300s.", s.redact(err.Error())).Then(adviceToRepeat)
	}
	if pause := received.pause(); pause > 0 {
		seconds := int64(min(pause, maxPause).Seconds())
		s.client.resumeAt.Store(time.Now().Unix() + seconds)
		return answer{}, errRateLimited(seconds)
	}
	return received, nil
}

func (s session) exchange(request *http.Request) (answer, error) {
	response, err := transport.RoundTrip(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	return answer{status: response.StatusCode, header: response.Header, body: []byte(s.redact(string(body)))}, err
}

// redact keeps the token out of whatever is quoted to the caller.
func (s session) redact(text string) string { return strings.ReplaceAll(text, s.token, "[redacted]") }

// pause is how long GitHub wants no request, or zero if this answer is not a rate limit.
func (a answer) pause() time.Duration {
	if a.status != http.StatusForbidden && a.status != http.StatusTooManyRequests {
		return 0
	}
	if seconds, err := strconv.ParseInt(a.header.Get("Retry-After"), 10, 32); err == nil {
		return max(time.Duration(seconds)*time.Second, time.Second)
	}
	if reset, err := strconv.ParseInt(a.header.Get("X-Ratelimit-Reset"), 10, 64); err == nil && a.header.Get("X-Ratelimit-Remaining") == "0" {
		return max(time.Until(time.Unix(reset, 0)), 0) + time.Second
	}
	if a.status == http.StatusTooManyRequests || strings.Contains(strings.ToLower(a.message()), "rate limit") {
		return defaultPause
	}
	return 0
}
