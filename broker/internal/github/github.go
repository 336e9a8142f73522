// Package github looks up and creates repositories in the organisations that the owner allows. It can do nothing else.
package github

import (
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"devrunner/broker/internal/registry"
	"devrunner/proto/fault"
)

// CodeVisibilityConflict is the code of the error for a repository that is not as visible as asked.
const CodeVisibilityConflict = "GITHUB_VISIBILITY_CONFLICT"

// Target is a repository's name in an allowed organisation. Only Admit makes one.
type Target struct{ organization, name string }

// Organization is the name of the target's organisation.
func (t Target) Organization() string { return t.organization }

// Name is the name of the target's repository.
func (t Target) Name() string { return t.name }

func (t Target) String() string { return t.organization + "/" + t.name }

// Admit checks a caller's names against the owner's list and GitHub's rules.
func Admit(allowed registry.GitHub, organization, name string) (Target, error) {
	organization, name = strings.TrimSpace(organization), strings.TrimSpace(name)
	switch {
	case !allowed.Enabled || len(allowed.Organizations) == 0:
		return Target{}, fault.Denied("GITHUB_CAPABILITY_DISABLED", "The GitHub tools are switched off.").
			Then("The owner switches them on with `devrunner allow --org ORG` and `devrunner token set`.")
	case !registry.IsOrganization(organization):
		return Target{}, fault.Invalid("GITHUB_INVALID_ORG_NAME", "%.50q is not an organisation name.", organization).
			Then("Use 1 to 39 letters and digits with single inner hyphens.")
	case !slices.ContainsFunc(allowed.Organizations, func(listed string) bool { return strings.EqualFold(strings.TrimSpace(listed), organization) }):
		return Target{}, fault.Denied("GITHUB_ORG_NOT_ALLOWED", "The organisation %s is not on the owner's list.", organization).
			Then("The owner adds it with `devrunner allow --org %s`.", organization)
	case !isRepositoryName(name):
		return Target{}, fault.Invalid("GITHUB_INVALID_REPO_NAME", "%.110q is not a repository name.", name).
			Then("Use 1 to 100 of A-Z a-z 0-9 _ . - with no hyphen at either end and no final .git.")
	}
	return Target{organization, name}, nil
}

func isRepositoryName(name string) bool {
	isPlain, _ := regexp.MatchString(`^[\w.]([\w.-]*[\w.])?$`, name)
	return isPlain && len(name) <= 100 && name != "." && name != ".." && !strings.HasSuffix(strings.ToLower(name), ".git")
}

// Repository is the part of GitHub's answer that callers get.
type Repository struct {
	Owner struct {
		Login string `json:"login"`
	} `json:"owner"`
	Name string `json:"name"`
	// Visibility is public, private or internal. GitHub also sets Private for an internal one.
	Visibility    string `json:"visibility"`
	Private       *bool  `json:"private"`
	DefaultBranch string `json:"default_branch"`
	Fork          bool   `json:"fork"`
	Archived      bool   `json:"archived"`
	URL           string `json:"html_url"`
	CloneURL      string `json:"clone_url"`
}

// Find returns the repository, or nil if the token sees none of that name.
func (c *Client) Find(ctx context.Context, target Target) (*Repository, error) {
	session, err := c.begin(ctx)
	if err != nil {
		return nil, err
	}
	return session.find(ctx, target)
}

func (s session) find(ctx context.Context, target Target) (*Repository, error) {
	answer, err := s.send(ctx, http.MethodGet, "/repos/"+target.String(), nil)
	switch {
	case err != nil || answer.status == http.StatusNotFound:
		return nil, err
	case answer.status == http.StatusOK:
		return answer.repository(target)
	case answer.status == http.StatusMovedPermanently:
		// It may now be in an organisation that is not allowed, and reusing the name would end the redirect.
		return nil, fault.Conflict("GITHUB_REPOSITORY_MOVED", "%s was renamed or transferred, and GitHub still redirects this name.", target).
			Then("Use the repository's new name, or choose another.")
	}
	return nil, answer.failure()
}

// Create makes an empty repository, unless one of that name and visibility exists.
func (c *Client) Create(ctx context.Context, target Target, visibility, description string) (_ *Repository, created bool, _ error) {
	session, err := c.begin(ctx)
	if err != nil {
		return nil, false, err
	}
	repository, err := session.find(ctx, target)
	if repository == nil && err == nil {
		repository, created, err = session.create(ctx, target, visibility, description)
	}
	if err != nil {
		return nil, created, err
	}
	if repository.Visibility != visibility {
		state := "already exists"
		if created {
			state = "was created"
		}
		return nil, created, fault.Conflict(CodeVisibilityConflict, "%s %s as %s, not %s.", target, state, repository.Visibility, visibility).
			Then("Choose another name, or ask the owner to change its visibility on GitHub.")
	}
	return repository, created, nil
}

func (s session) create(ctx context.Context, target Target, visibility, description string) (_ *Repository, created bool, _ error) {
	// A server that ignored "visibility" would otherwise make the repository public.
	request := map[string]any{"name": target.name, "visibility": visibility, "private": visibility != "public", "auto_init": false}
	if description != "" {
		request["description"] = description
	}
	answer, err := s.send(ctx, http.MethodPost, "/orgs/"+target.organization+"/repos", request)
	if err != nil {
		return nil, false, err
	}
	switch answer.status {
	case http.StatusCreated:
		repository, err := answer.repository(target)
		return repository, true, err
	case http.StatusUnprocessableEntity, http.StatusConflict:
		// Someone may have created it since the look-up. Looking again does not depend on GitHub's wording.
		if repository, err := s.find(ctx, target); repository != nil || err != nil {
			return repository, false, err
		}
	}
	return nil, false, answer.failure()
}
