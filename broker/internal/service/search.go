package service

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"

	"devrunner/broker/internal/index"
	"devrunner/broker/internal/match"
	"devrunner/broker/internal/policy"
	"devrunner/broker/internal/search"
	"devrunner/broker/internal/tree"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/fault"
)

const (
	indexBudgetVariable = "DEVRUNNER_INDEX_MIB"
	defaultIndexMiB     = "256"
)

type searchService struct {
	pb.UnsafeSearchServiceServer
	pb.UnsafeSearchAdminServiceServer
	searcher search.Searcher
}

func registerSearch(core *Core) error {
	budget, err := strconv.ParseUint(cmp.Or(os.Getenv(indexBudgetVariable), defaultIndexMiB), 10, 20)
	if err != nil {
		return fmt.Errorf("%s must be a number of mebibytes: %w", indexBudgetVariable, err)
	}
	service := &searchService{searcher: search.Searcher{Inventories: core.Inventories, Git: core.Git, Index: index.New(int(budget) << 20)}}
	pb.RegisterSearchServiceServer(core.Server, service)
	pb.RegisterSearchAdminServiceServer(core.Server, service)
	return nil
}

type searchRequest interface {
	GetScope() *pb.SearchScope
	GetMaxResults() int32
}

type textRequest interface {
	searchRequest
	GetOptions() *pb.TextOptions
}

func searchWhere(ctx context.Context, request searchRequest) search.Where {
	scope := request.GetScope()
	return search.Where{
		Root: policy.ProjectOf(ctx).Tree, Path: cmp.Or(scope.GetPath(), "."), Ref: scope.GetRef(),
		IncludeIgnored: scope.GetIncludeIgnored(), Limit: int(request.GetMaxResults()), Cursor: scope.GetCursor(),
	}
}

func describeSearchPage(page search.Page) *pb.SearchPage {
	return &pb.SearchPage{
		Truncated: page.Next != "" || page.Partial, NextCursor: optional(page.Next), Commit: optional(page.Commit),
		Warning: optional(strings.Join(page.Warnings, " ")),
		Hidden:  int32(page.Hidden), Ignored: int32(page.Ignored), Skipped: int32(page.Skipped),
	}
}

func (s *searchService) FindFiles(ctx context.Context, request *pb.FindFilesRequest) (*pb.FindFilesResponse, error) {
	found, err := s.searcher.Find(ctx, searchWhere(ctx, request), request.GetNameContains())
	if err != nil {
		return nil, err
	}
	response := &pb.FindFilesResponse{Path: found.Path, Page: describeSearchPage(found.Page)}
	for _, entry := range found.Entries {
		response.Results = append(response.Results, &pb.FoundEntry{Path: entry.Path, Type: tree.TypeName(entry.Info.Mode)})
	}
	return response, nil
}

func (s *searchService) GlobFiles(ctx context.Context, request *pb.GlobFilesRequest) (*pb.GlobFilesResponse, error) {
	found, err := s.searcher.Glob(ctx, searchWhere(ctx, request), request.GetPattern())
	if err != nil {
		return nil, err
	}
	response := &pb.GlobFilesResponse{Page: describeSearchPage(found.Page)}
	for _, entry := range found.Entries {
		response.Paths = append(response.Paths, entry.Path)
	}
	return response, nil
}

func (s *searchService) searchLines(ctx context.Context, request textRequest, query search.Query) (*search.Lines, error) {
	options := request.GetOptions()
	query.WholeWord, query.ContextLines, query.Encoding = options.GetWholeWord(), int(options.GetContextLines()), options.GetEncoding()
	return s.searcher.Text(ctx, searchWhere(ctx, request), query)
}

func describeHitContext(hit search.Hit) *pb.HitContext {
	if len(hit.Before)+len(hit.After) == 0 {
		return nil
	}
	return &pb.HitContext{Before: hit.Before, After: hit.After}
}

func (s *searchService) SearchText(ctx context.Context, request *pb.SearchTextRequest) (*pb.SearchTextResponse, error) {
	found, err := s.searchLines(ctx, request, search.Query{
		Text: request.GetQuery(), Glob: request.GetGlob(), Options: match.Options{Regex: request.GetRegex(), CaseSensitive: request.GetCaseSensitive()},
	})
	if err != nil {
		return nil, err
	}
	response := &pb.SearchTextResponse{Query: request.GetQuery(), Page: describeSearchPage(found.Page)}
	for _, hit := range found.Hits {
		response.Results = append(response.Results, &pb.TextHit{
			Path: hit.Path, Line: hit.Line, Column: hit.Column, Preview: hit.Preview, Sha256: optional(hit.SHA256), Context: describeHitContext(hit),
		})
	}
	return response, nil
}

func (s *searchService) SearchFiles(ctx context.Context, request *pb.SearchFilesRequest) (*pb.SearchFilesResponse, error) {
	query := search.Query{Text: request.GetPattern(), Glob: request.GetFilePattern(), Options: match.Options{Regex: true, CaseSensitive: true}}
	found, err := s.searchLines(ctx, request, query)
	if invalid := err; fault.Is(invalid, match.CodeInvalidRegex) {
		query.Regex = false
		if found, err = s.searchLines(ctx, request, query); err == nil {
			found.Warnings = append(found.Warnings, fault.From(invalid).Cause+" It was searched for literally.")
		}
	}
	if err != nil {
		return nil, err
	}
	response := &pb.SearchFilesResponse{Literal: !query.Regex, Page: describeSearchPage(found.Page)}
	for _, hit := range found.Hits {
		response.Results = append(response.Results, &pb.LineHit{
			Path: hit.Path, Line: hit.Line, Column: hit.Column, Text: hit.Preview, Sha256: optional(hit.SHA256), Context: describeHitContext(hit),
		})
	}
	return response, nil
}

func (s *searchService) GetIndexStatus(context.Context, *pb.GetIndexStatusRequest) (*pb.GetIndexStatusResponse, error) {
	status := s.searcher.Index.Status()
	response := &pb.GetIndexStatusResponse{Bytes: int64(status.Bytes), BudgetBytes: int64(status.Budget)}
	for _, root := range status.Roots {
		response.Roots = append(response.Roots, &pb.IndexedRoot{Root: root.Path, Entries: int32(root.Entries), Pending: int32(root.Pending)})
	}
	return response, nil
}
