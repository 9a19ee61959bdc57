// Package vpc declares just enough for flannel's Tencent backend to compile.
// The lab never selects that backend, and every call fails.
package vpc

import "errors"

type Filter struct {
	Name   *string
	Values []*string
}

type Route struct {
	DestinationCidrBlock, GatewayId, GatewayType, RouteType *string
	RouteId                                                 *uint64
	Enabled                                                 *bool
}

type RouteTable struct {
	RouteTableId *string
	RouteSet     []*Route
}

type Request struct {
	Filters      []*Filter
	RouteTableId *string
	Routes       []*Route
}

type Reply struct {
	Response struct{ RouteTableSet []*RouteTable }
}

type Client struct{}

func NewClientWithSecretId(_, _, _ string) (*Client, error) { return &Client{}, nil }

func NewDescribeRouteTablesRequest() *Request { return &Request{} }
func NewDeleteRoutesRequest() *Request        { return &Request{} }
func NewCreateRoutesRequest() *Request        { return &Request{} }

func (*Client) DescribeRouteTables(*Request) (*Reply, error) { return nil, errors.ErrUnsupported }
func (*Client) DeleteRoutes(*Request) (*Reply, error)        { return nil, errors.ErrUnsupported }
func (*Client) CreateRoutes(*Request) (*Reply, error)        { return nil, errors.ErrUnsupported }
