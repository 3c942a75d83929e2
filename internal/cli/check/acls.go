package check

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tidemark-stream/tidemark/internal/cli/config"
	"github.com/tidemark-stream/tidemark/internal/shell/kafka"
)

// An operation is named as kafka-acls.sh takes it.
type operation struct {
	name string
	code kmsg.ACLOperation
}

var (
	opRead            = operation{"Read", kmsg.ACLOperationRead}
	opWrite           = operation{"Write", kmsg.ACLOperationWrite}
	opCreate          = operation{"Create", kmsg.ACLOperationCreate}
	opDelete          = operation{"Delete", kmsg.ACLOperationDelete}
	opAlter           = operation{"Alter", kmsg.ACLOperationAlter}
	opDescribe        = operation{"Describe", kmsg.ACLOperationDescribe}
	opDescribeConfigs = operation{"DescribeConfigs", kmsg.ACLOperationDescribeConfigs}
)

// Resources, as kafka-acls.sh names them. Topics are granted by name, and the
// others by prefix.
const (
	topicResource       = "topic"
	groupResource       = "group"
	transactionResource = "transactional-id"
)

type grant struct {
	resource   string
	names      []string
	operations []operation
}

// grants lists what a run needs, and what a reset and reprocessing need beyond that.
func grants(cfg config.Config) (run, reset, reprocess []grant) {
	var outputs, internal []string
	for _, topic := range kafka.Plan(&cfg.Spec, nil) {
		if topic.Internal {
			internal = append(internal, topic.Name)
		} else {
			outputs = append(outputs, topic.Name)
		}
	}
	writing := []operation{opWrite, opDescribe, opDescribeConfigs}
	if cfg.CreateTopics {
		writing = append(writing, opCreate)
	}
	app := []string{cfg.AppID}
	run = []grant{
		{topicResource, slices.Concat(cfg.InputTopics, cfg.Tables.Topics()), []operation{opRead, opDescribe, opDescribeConfigs}},
		{topicResource, outputs, writing},
		{topicResource, internal, append([]operation{opRead}, writing...)},
	}
	if cfg.Routed() {
		run = append(run, grant{topicResource, []string{cfg.RepartitionTopic()}, []operation{opDelete}})
	}
	run = append(run, grant{groupResource, app, []operation{opRead, opDescribe}}, grant{transactionResource, app, []operation{opWrite, opDescribe}})
	reset = []grant{{topicResource, internal, []operation{opDelete}}, {groupResource, app, []operation{opDelete}}}
	reprocess = []grant{{topicResource, []string{cfg.ResultsTopic}, []operation{opRead}}}
	return run, reset, reprocess
}

func (c *checker) printACLs() {
	principal := "User:NAME"
	if name, err := c.cfg.Kafka.SASL.Username.Read(); err == nil && name != "" {
		principal = "User:" + name
	}
	list := func(title string, grants []grant) {
		c.section(title)
		for _, g := range grants {
			c.printf("  %s", g.command(principal))
		}
	}
	run, reset, reprocess := grants(c.cfg)
	list("ACLs that a run needs, where the cluster has an authorizer (add your --bootstrap-server and --command-config)", run)
	list("ACLs that `tidemark reset` needs too", reset)
	list("ACLs that `tidemark reprocess` needs too; the prefix above covers its transactional id, "+c.cfg.AppID+".reprocess", reprocess)
	// More shards need more partitions in the state topics, and in that of the parcels.
	list("ACLs that `tidemark rebuild` needs too; Alter is only for raising TIDEMARK_SHARDS", []grant{
		{topicResource, []string{c.cfg.ResultsTopic, c.cfg.LateTopic}, []operation{opRead}},
		{topicResource, reset[0].names, []operation{opAlter}},
	})
	sideTopics := slices.Compact([]string{c.cfg.LateTopic, c.cfg.InvalidTopic})
	list("ACLs that `tidemark explain` needs too", []grant{{topicResource, sideTopics, []operation{opRead}}})
}

var shellSafe = regexp.MustCompile(`^[\w:.@-]+$`)

func (g grant) command(principal string) string {
	if !shellSafe.MatchString(principal) {
		principal = "'" + strings.ReplaceAll(principal, "'", `'\''`) + "'"
	}
	words := []string{"kafka-acls.sh --add --allow-principal", principal}
	for _, op := range g.operations {
		words = append(words, "--operation", op.name)
	}
	for _, name := range g.names {
		words = append(words, "--"+g.resource, name)
	}
	if g.resource != topicResource {
		words = append(words, "--resource-pattern-type prefixed")
	}
	return strings.Join(words, " ")
}

func (c *checker) permissions(ctx context.Context) error {
	c.section("Permissions")
	before := c.failures + c.warnings
	if err := errors.Join(c.topicPermissions(ctx), c.groupPermissions(ctx), c.transactionPermissions(ctx)); err != nil {
		return err
	}
	if c.failures+c.warnings == before {
		c.okf("nothing is denied on the groups, the transactional ids and the topics that exist")
	}
	if len(c.existing) < len(c.cfg.InputTopics)+len(kafka.Plan(&c.cfg.Spec, nil)) {
		c.notef("Read and Write on a topic can be checked only once it exists")
	}
	return nil
}

func (c *checker) topicPermissions(ctx context.Context) error {
	request := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}, IncludeTopicAuthorizedOperations: true}
	for _, name := range c.existing {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, c.broker)
	if err != nil {
		return err
	}
	run, _, _ := grants(c.cfg)
	for _, topic := range response.Topics {
		// Some services that speak Kafka's protocol leave the set out.
		if topic.Topic == nil || topic.AuthorizedOperations <= 0 {
			continue
		}
		var denied []string
		say := c.warnf // a run does without the topic's limits, and without trimming
		for _, g := range run {
			for _, op := range g.operations {
				if g.resource == topicResource && slices.Contains(g.names, *topic.Topic) && op != opCreate && topic.AuthorizedOperations&(1<<op.code) == 0 {
					denied = append(denied, op.name)
					if op != opDescribeConfigs && op != opDelete {
						say = c.failf
					}
				}
			}
		}
		if len(denied) > 0 {
			say("an ACL is missing: %s on the topic %s", strings.Join(denied, ", "), *topic.Topic)
		}
	}
	return nil
}

// A broker authorizes a request before it looks at it. So a request in the
// name of a member or producer that cannot exist shows the permission, and
// changes nothing even while the job runs. Read and Write imply Describe.

func (c *checker) groupPermissions(ctx context.Context) error {
	for _, group := range []string{c.cfg.AppID, c.cfg.ReplicaGroup(), c.cfg.ProgressGroup()} {
		response, err := (&kmsg.HeartbeatRequest{Group: group, MemberID: "tidemark-check"}).RequestWith(ctx, c.broker)
		if err != nil {
			return fmt.Errorf("trying the group %s: %w", group, err)
		}
		switch {
		case response.ErrorCode != kerr.GroupAuthorizationFailed.Code:
		case group == c.cfg.ProgressGroup() && c.cfg.Shards == 1:
			c.warnf("an ACL is missing: Read on the group %s, without which a standby cannot show the job", group)
		default:
			c.failf("an ACL is missing: Read on the group %s", group)
		}
	}
	return nil
}

func (c *checker) transactionPermissions(ctx context.Context) error {
	id := c.cfg.TransactionalID("check", 0)
	response, err := (&kmsg.EndTxnRequest{TransactionalID: id, ProducerID: math.MaxInt64}).RequestWith(ctx, c.broker)
	if err != nil {
		return fmt.Errorf("trying transactions, which tidemark needs: %w", err)
	}
	if response.ErrorCode == kerr.TransactionalIDAuthorizationFailed.Code {
		c.failf("an ACL is missing: Write on the transactional ids prefixed by %s", c.cfg.AppID)
	}
	return nil
}
