package journal

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"devrunner/broker/internal/tree"
	"devrunner/proto/fault"
)

// Undo takes back the change with this id or, if id is empty, the latest edit
// that is still in effect. The undo is a change like any other.
func (j *Journal) Undo(ctx context.Context, writer *tree.Writer, id string) (*Change, error) {
	unlock, err := j.lockCurrent(ctx, writer)
	if err != nil {
		return nil, err
	}
	defer unlock()
	project := shortHash(writer.Path())
	chosen, err := j.choose(project, id)
	if err != nil {
		return nil, err
	}
	original, err := openRecord(j.index.pathOf(chosen))
	if err != nil {
		return nil, err
	}
	defer original.close()
	plan, end := j.beginPlan(ctx, writer.Root)
	defer end()
	if err := plan.undo(original); err != nil {
		return nil, err
	}
	change := newChange(writer.Root, "undo", plan.effects())
	change.Undoes = original.ID
	if len(change.Steps) == 0 {
		return nil, errChangedSince(original.ID, []string{string(original.Steps[0].Path)})
	}
	return change, j.commit(ctx, writer, entry{project: project, origin: originUndo, key: original.ID}, change)
}

func (j *Journal) choose(project, id string) (entry, error) {
	if id != "" {
		chosen, ok := j.index.find(project, func(stored entry) bool { return stored.id == id })
		if !ok {
			return entry{}, fault.NotFound("CHANGE_UNKNOWN", "Unknown change: this project has no %q, or it has expired.", id).
				Then("Pass a changeId that a tool returned for this project.")
		}
		return chosen, nil
	}
	standing := j.index.standing(project)
	if latest := slices.IndexFunc(standing, func(stored entry) bool { return stored.origin == originEdit }); latest >= 0 {
		return standing[latest], nil
	}
	nothing := fault.NotFound("NOTHING_TO_UNDO", "No edit of this project is left to undo.")
	if len(standing) > 0 {
		return entry{}, nothing.Then("A command's changes are undone only when named; the latest is %s.", standing[0].id)
	}
	return entry{}, nothing.Then("To redo, pass the changeId that undo returned.")
}

func (p *Plan) undo(original *record) error {
	var changed []string
	for _, step := range original.Steps {
		now, err := describeMoved(p.Root, string(step.Path))
		if err != nil {
			return err
		}
		// A folder that the change made may be gone, and one that it removed may be back.
		isSpent := step.From == "" && !step.Before.hasContent() && !step.After.hasContent() && now.matches(step.Before)
		if !now.matches(step.After) && !isSpent {
			changed = append(changed, string(step.Path))
		} else if step.From != "" && !isDone(p.Root, step) {
			changed = append(changed, string(step.From))
		}
	}
	if len(changed) > 0 {
		return errChangedSince(original.ID, changed)
	}
	return p.reverse(original, func(Step) bool { return true })
}

// reverse plans taking back the chosen steps. It goes by path, so that a
// folder returns before what belongs in it.
func (p *Plan) reverse(original *record, chosen func(Step) bool) error {
	var order []int
	for i, step := range original.Steps {
		if chosen(step) {
			order = append(order, i)
		}
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(original.Steps[a].Path, original.Steps[b].Path) })
	for _, i := range order {
		if err := revert(p, original, i); err != nil {
			return err
		}
	}
	p.keepOccupiedFolders()
	return nil
}

func errChangedSince(id string, paths []string) error {
	const mostNamed = 50
	return fault.Conflict("UNDO_CONFLICT", "Nothing was undone, because these have changed since %s: %s", id, strings.Join(paths[:min(len(paths), mostNamed)], ", ")).
		Then("Undo the later changes to them first, or edit them by hand.")
}

func revert(plan *Plan, original *record, i int) error {
	step := original.Steps[i]
	if step.From != "" {
		return plan.Rename(string(step.Path), string(step.From))
	}
	if err := plan.admit(plan.bytes + step.Before.Size); err != nil {
		return err
	}
	before, err := original.before(i)
	if err != nil {
		return err
	}
	return plan.Set(string(step.Path), before)
}

// keepOccupiedFolders drops the removal of any folder that would not be empty by then.
func (p *Plan) keepOccupiedFolders() {
	var removals []*action
	leaving, filled := map[string]bool{}, map[string]bool{}
	for _, planned := range p.actions {
		leaving[string(planned.From)] = true
		if planned.After.Exists() {
			filled[path.Dir(planned.path())] = true
		} else if planned.Before.IsDir() {
			removals = append(removals, planned)
		} else {
			leaving[planned.path()] = true
		}
	}
	slices.SortFunc(removals, func(a, b *action) int { return cmp.Compare(b.Path, a.Path) })
	for _, removal := range removals {
		if leaving[removal.path()] = !filled[removal.path()] && p.holdsOnly(removal.path(), leaving); !leaving[removal.path()] {
			removal.After = removal.Before
		}
	}
}

func (p *Plan) holdsOnly(folder string, leaving map[string]bool) bool {
	dir, err := p.Root.OpenDirExact(folder)
	if err != nil {
		return false
	}
	defer dir.Close()
	entries, err := dir.Entries()
	return err == nil && !slices.ContainsFunc(entries, func(held tree.Entry) bool { return !leaving[tree.Join(folder, held.Name)] })
}

// Summary describes a change that is in effect.
type Summary struct {
	*Change
	Time time.Time
}

// Standing returns up to limit of a project's changes that are in effect, newest first.
func (j *Journal) Standing(root string, limit int) []Summary {
	var summaries []Summary
	for _, stored := range j.index.standing(shortHash(root)) {
		if len(summaries) == limit {
			break
		}
		if opened, err := openRecord(j.index.pathOf(stored)); err == nil {
			opened.close()
			summaries = append(summaries, Summary{Change: opened.Change, Time: timeOf(stored.id)})
		}
	}
	return summaries
}
