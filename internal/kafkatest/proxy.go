package kafkatest

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Proxy stands between a process and the cluster, where a test can delay, fail
// or drop single requests. It works alike on kfake and on real Kafka.
type Proxy struct {
	// Committing, if set before use, is locked while a broker has a request to answer that may end a transaction.
	Committing sync.Locker

	ctx     context.Context
	brokers []string

	mu    sync.Mutex
	rule  Rule
	ports map[route]int32
	// The partition that is set aside, if any.
	asideTopic     string
	asidePartition int32
	asideLeader    int32
}

// route is where one of the proxy's ports leads.
type route struct {
	broker string
	aside  bool
}

// Call is one request on its way to a broker.
type Call struct {
	Request kmsg.Request
	// Aside tells that it was sent to the leader made up by [Proxy.SetAside].
	Aside bool
	// Forward sends Request on and returns the answer, or nil if none came.
	Forward func() kmsg.Response
}

// Rule answers a call, and may block. A nil answer closes the connection.
type Rule func(Call) kmsg.Response

// AsideNode is the id of the made-up broker.
const AsideNode = 1000

// NewProxy starts a proxy that forwards everything.
func (c *Cluster) NewProxy() *Proxy {
	return &Proxy{ctx: c.t.Context(), brokers: c.Brokers, ports: map[route]int32{}}
}

// BrokerList returns the addresses by which to reach the cluster through p.
func (p *Proxy) BrokerList() string {
	addresses := make([]string, len(p.brokers))
	for i, broker := range p.brokers {
		addresses[i] = loopback(int(p.port(route{broker: broker})))
	}
	return strings.Join(addresses, ",")
}

// SetRule has rule answer all further calls; nil forwards them again.
func (p *Proxy) SetRule(rule Rule) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rule = rule
}

// SetAside shows one partition as led by a broker of its own, so that a rule
// can slow it or cut it off and leave all others alone. Call it before use.
func (p *Proxy) SetAside(topic string, partition int32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.asideTopic = topic
	p.asidePartition = partition
}

// port returns the port for a route, which it opens on first use.
func (p *Proxy) port(to route) int32 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if port, ok := p.ports[to]; ok {
		return port
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		panic(err) // this is not the test's goroutine
	}
	context.AfterFunc(p.ctx, func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client, to)
		}
	}()
	p.ports[to] = int32(listener.Addr().(*net.TCPAddr).Port)
	return p.ports[to]
}

// serve takes one request at a time, as a broker does.
func (p *Proxy) serve(client net.Conn, to route) {
	defer client.Close()
	broker, err := new(net.Dialer).DialContext(p.ctx, "tcp", to.broker)
	if err != nil {
		return
	}
	defer broker.Close()
	for {
		request, header := readRequest(client)
		if request == nil {
			return
		}
		call := Call{Request: request, Aside: to.aside, Forward: func() kmsg.Response { return p.forward(broker, header, request) }}
		p.mu.Lock()
		rule := p.rule
		p.mu.Unlock()
		if rule == nil {
			rule = func(call Call) kmsg.Response { return call.Forward() }
		}
		response := rule(call)
		if response == nil {
			return
		}
		frame := slices.Clone(header[4:8]) // the correlation id
		if hasTaggedHeader(response) {
			frame = append(frame, 0)
		}
		if writeFrame(client, response.AppendTo(frame)) != nil {
			return
		}
	}
}

func (p *Proxy) forward(broker net.Conn, header []byte, request kmsg.Request) kmsg.Response {
	if versions, ok := request.(*kmsg.ApiVersionsRequest); ok {
		versions.ClusterID, versions.NodeID = nil, -1 // or a broker would deny being the made-up one
	}
	mayEndTransaction := request.Key() == kmsg.EndTxn.Int16() || request.Key() == kmsg.InitProducerID.Int16()
	if mayEndTransaction && p.Committing != nil {
		p.Committing.Lock()
		defer p.Committing.Unlock()
	}
	if writeFrame(broker, request.AppendTo(slices.Clone(header))) != nil {
		return nil
	}
	reader := kbin.Reader{Src: readFrame(broker)}
	reader.Int32() // the correlation id
	response := request.ResponseKind()
	if hasTaggedHeader(response) {
		kmsg.SkipTags(&reader)
	}
	if _, ok := response.(*kmsg.ApiVersionsResponse); ok && len(reader.Src) > 1 && reader.Src[1] != 0 {
		response.SetVersion(0) // a refusal comes in the first version
	}
	if !reader.Ok() || response.ReadFrom(reader.Src) != nil {
		return nil
	}
	p.readdress(response)
	return response
}

// readdress puts the proxy's addresses in place of the brokers'.
func (p *Proxy) readdress(response kmsg.Response) {
	replace := func(host *string, port *int32, aside bool) {
		if *port > 0 {
			*host, *port = "127.0.0.1", p.port(route{net.JoinHostPort(*host, strconv.Itoa(int(*port))), aside})
		}
	}
	switch r := response.(type) {
	case *kmsg.MetadataResponse:
		p.addAsideBroker(r)
		for i := range r.Brokers {
			replace(&r.Brokers[i].Host, &r.Brokers[i].Port, r.Brokers[i].NodeID == AsideNode)
		}
	case *kmsg.FindCoordinatorResponse:
		replace(&r.Host, &r.Port, false)
		for i := range r.Coordinators {
			replace(&r.Coordinators[i].Host, &r.Coordinators[i].Port, false)
		}
	case *kmsg.FetchResponse:
		for i := range r.Brokers {
			replace(&r.Brokers[i].Host, &r.Brokers[i].Port, false)
		}
	case *kmsg.ProduceResponse:
		for i := range r.Brokers {
			replace(&r.Brokers[i].Host, &r.Brokers[i].Port, false)
		}
	}
}

// addAsideBroker lists the made-up broker in every answer, since a client
// forgets a broker that an answer leaves out.
func (p *Proxy) addAsideBroker(metadata *kmsg.MetadataResponse) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.asideTopic == "" || len(metadata.Brokers) == 0 {
		return
	}
	for _, topic := range metadata.Topics {
		for i, partition := range topic.Partitions {
			if topic.Topic != nil && *topic.Topic == p.asideTopic && partition.Partition == p.asidePartition {
				p.asideLeader = partition.Leader
				topic.Partitions[i].Leader = AsideNode
			}
		}
	}
	leader := slices.IndexFunc(metadata.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == p.asideLeader })
	madeUp := metadata.Brokers[max(leader, 0)]
	madeUp.NodeID = AsideNode
	metadata.Brokers = append(metadata.Brokers, madeUp)
}

func hasTaggedHeader(response kmsg.Response) bool {
	return response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16()
}

// readRequest returns nil once the connection is of no more use.
func readRequest(conn net.Conn) (request kmsg.Request, header []byte) {
	frame := readFrame(conn)
	reader := kbin.Reader{Src: frame}
	request = kmsg.RequestForKey(reader.Int16())
	if request == nil {
		return nil, nil
	}
	request.SetVersion(reader.Int16())
	reader.Int32()          // the correlation id
	reader.NullableString() // the client id
	if request.IsFlexible() {
		kmsg.SkipTags(&reader)
	}
	if !reader.Ok() || request.ReadFrom(reader.Src) != nil {
		return nil, nil
	}
	return request, frame[:len(frame)-len(reader.Src)]
}

func readFrame(conn net.Conn) []byte {
	var size uint32
	if binary.Read(conn, binary.BigEndian, &size) != nil {
		return nil
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(conn, frame); err != nil {
		return nil
	}
	return frame
}

func writeFrame(conn net.Conn, frame []byte) error {
	buffers := net.Buffers{binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame}
	_, err := buffers.WriteTo(conn)
	return err
}
