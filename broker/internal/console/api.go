package console

import (
	"encoding/json"
	"io"
	"net/http"

	"devrunner/proto/fault"
)

const maxRequestBytes = 1 << 20

// A reply is lines of JSON: any number of results, and last an error if there was one.
type replyLine struct {
	Result any          `json:"result,omitempty"`
	Error  *explanation `json:"error,omitempty"`
}

type explanation struct {
	Code  string `json:"code"`
	Cause string `json:"cause"`
	Next  string `json:"next"`
}

func explain(err error) *explanation {
	if err == nil {
		return nil
	}
	explained := fault.From(err)
	return &explanation{Code: explained.Code, Cause: explained.Cause, Next: explained.Next}
}

func errMalformed(err error) error {
	return fault.Invalid("INVALID_ARGUMENT", "The request cannot be read: %v", err)
}

// answer serves one call of a page that has signed in.
func (c *Console) answer(w http.ResponseWriter, r *http.Request) {
	if !c.sessions.admits(r) {
		http.Error(w, "This page is not signed in.", http.StatusUnauthorized)
		return
	}
	request, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if err != nil {
		http.Error(w, "The request is larger than 1 MiB.", http.StatusRequestEntityTooLarge)
		return
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	lines := json.NewEncoder(w)
	send := func(result any) error {
		if err := lines.Encode(replyLine{Result: result}); err != nil {
			return err
		}
		return http.NewResponseController(w).Flush()
	}
	switch method := r.PathValue("method"); method {
	case "GetServing":
		err = send(c.serving.describe())
	case "StartServing":
		err = answerWith(c.serving.start, request, send)
	case "StopServing":
		c.serving.stop()
		err = send(c.serving.describe())
	case "GetSnippets":
		err = answerWith(c.serving.snippets, request, send)
	default:
		err = c.bridge.relay(r.Context(), method, request, send)
	}
	if err != nil {
		_ = lines.Encode(replyLine{Error: explain(err)})
	}
}

func answerWith[Request, Result any](handle func(Request) (Result, error), encoded []byte, send func(any) error) error {
	var request Request
	if err := json.Unmarshal(encoded, &request); err != nil {
		return errMalformed(err)
	}
	result, err := handle(request)
	if err != nil {
		return err
	}
	return send(result)
}
