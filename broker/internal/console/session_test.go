package console

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

func signIn(s *sessions, secret string) int {
	request, response := httptest.NewRequest(http.MethodPost, "/session", nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+secret)
	s.open(response, request)
	return response.Code
}

func TestALinkExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s sessions
		early, late := s.issue(false), s.issue(false)
		time.Sleep(linkLifetime - time.Second)
		if status := signIn(&s, early); status != http.StatusOK {
			t.Errorf("a fresh link: %d", status)
		}
		time.Sleep(2 * time.Second)
		if status := signIn(&s, late); status != http.StatusUnauthorized {
			t.Errorf("an expired link: %d", status)
		}
	})
}
