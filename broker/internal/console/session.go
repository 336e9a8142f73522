package console

import (
	"crypto/rand"
	"crypto/sha256"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

const linkLifetime = 15 * time.Minute

// sessions trades the one-time secret of a link for a token that lasts as long
// as the process. The token travels in a header: a cookie would also go to
// every other loopback port. Both are kept as hashes, so look-ups leak no timing.
type sessions struct {
	links  sync.Map
	tokens sync.Map
}

type linkTerms struct {
	expires time.Time
	// isExposed marks a link that was a program's argument, which other users can read.
	isExposed bool
}

func (s *sessions) issue(isExposed bool) (secret string) {
	secret = rand.Text()
	// Without its monotonic reading, the time also passes while the machine sleeps.
	s.links.Store(hash(secret), linkTerms{expires: time.Now().Add(linkLifetime).Round(0), isExposed: isExposed})
	return secret
}

func (s *sessions) open(w http.ResponseWriter, r *http.Request) {
	found, _ := s.links.LoadAndDelete(presented(r))
	terms, _ := found.(linkTerms)
	if time.Now().After(terms.expires) || terms.isExposed && !isFromThisUser(r) {
		http.Error(w, "This link has been used or has expired.", http.StatusUnauthorized)
		return
	}
	token := rand.Text()
	s.tokens.Store(hash(token), true)
	_, _ = io.WriteString(w, token)
}

func (s *sessions) admits(r *http.Request) bool {
	_, isKnown := s.tokens.Load(presented(r))
	return isKnown
}

func presented(r *http.Request) [sha256.Size]byte {
	return hash(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
}

func hash(secret string) [sha256.Size]byte { return sha256.Sum256([]byte(secret)) }
