// Package doctor makes the checks that need no broker, and gives all findings their form.
package doctor

import (
	"fmt"
	"slices"
	"strings"

	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/fault"
)

// The statuses of a finding.
const (
	StatusOK      = "ok"
	StatusWarning = "warning"
	StatusFailed  = "failed"
)

// Part names what is checked, and makes its findings.
type Part string

// OK reports that the part works.
func (p Part) OK(format string, args ...any) *pb.Finding {
	return &pb.Finding{Part: string(p), Status: StatusOK, Detail: strings.ToValidUTF8(fmt.Sprintf(format, args...), "\uFFFD")}
}

// Warning reports a limit that leaves the main job working.
func (p Part) Warning(detail, fix string) *pb.Finding { return p.problem(StatusWarning, detail, fix) }

// Failed reports that the part does not work.
func (p Part) Failed(detail, fix string) *pb.Finding { return p.problem(StatusFailed, detail, fix) }

// Fault is Failed for an error that names its own next step.
func (p Part) Fault(err error) *pb.Finding {
	explained := fault.From(err)
	return p.Failed(explained.Code+": "+explained.Cause, explained.Next)
}

func (p Part) problem(status, detail, fix string) *pb.Finding {
	finding := p.OK("%s", detail)
	finding.Status, finding.Fix = status, strings.ToValidUTF8(fix, "\uFFFD")
	return finding
}

// Report sums findings up.
func Report(findings []*pb.Finding) *pb.DiagnoseResponse {
	hasFailure := slices.ContainsFunc(findings, func(finding *pb.Finding) bool { return finding.GetStatus() == StatusFailed })
	return &pb.DiagnoseResponse{Healthy: !hasFailure, Findings: findings}
}
