package config

// settings is the table of every variable, in the order of the help text. Its
// tags are:
//
//	env, envDefault  the name after the prefix, and the default
//	derived          how a default that is no constant comes about
//	choices          the only values allowed
//	group            the heading that starts at this variable
//	text             set where " #" belongs to the value and starts no comment
//	help             what it means
type settings struct {
	Brokers           string  `env:"BROKERS" derived:"required" group:"Kafka" help:"List of host:port; the port defaults to 9092."`
	InputTopic        string  `env:"INPUT_TOPIC" derived:"required" help:"One topic, or a list. Defaults use the first."`
	ResultsTopic      string  `env:"RESULTS_TOPIC" derived:"<input>.results" help:"Gets results."`
	LateTopic         string  `env:"LATE_TOPIC" derived:"<input>.late" help:"Gets events whose windows have closed."`
	InvalidTopic      string  `env:"INVALID_TOPIC" derived:"<input>.invalid" help:"Gets unreadable records."`
	AppID             string  `env:"APP_ID" derived:"tidemark.<results topic>" help:"Shared by replicas. The group that lag tools show, and the prefix of internal names."`
	StateTopic        string  `env:"STATE_TOPIC" derived:"<app id>.state" help:"Holds open windows and offsets."`
	CreateTopics      boolean `env:"CREATE_TOPICS" envDefault:"true" help:"Create missing topics, never the input."`
	ReplicationFactor count   `env:"REPLICATION_FACTOR" derived:"the broker's" help:"Of created topics."`
	StartAt           string  `env:"START_AT" envDefault:"earliest" help:"Without state: earliest, latest or an RFC 3339 time."`
	StopAt            string  `env:"STOP_AT" envDefault:"never" choices:"never,end,caught_up" help:"Exit after reading what is there; end also fires every window, for good."`
	AcceptLostInput   boolean `env:"ACCEPT_LOST_INPUT" envDefault:"false" help:"Go on when unread input is gone."`
	StartupTimeout    limit   `env:"STARTUP_TIMEOUT" envDefault:"2m" help:"How long commands and bounded runs wait for Kafka; check defaults to 10s."`
	ClientID          string  `env:"CLIENT_ID" help:"For quotas; tidemark if unset."`
	Rack              string  `env:"RACK" help:"Zone of the brokers to fetch from."`
	Compression       string  `env:"COMPRESSION" envDefault:"snappy" choices:"none,gzip,snappy,lz4,zstd" help:"For writing."`

	TLS               boolean `env:"TLS" derived:"false" group:"Security" help:"Implied by a TLS file, an SSL:// broker or AWS_MSK_IAM."`
	TLSCAFile         string  `env:"TLS_CA_FILE" derived:"the system's" help:"Authorities to trust, in PEM."`
	TLSCertFile       string  `env:"TLS_CERT_FILE" help:"Client certificate."`
	TLSKeyFile        string  `env:"TLS_KEY_FILE" derived:"the certificate file" help:"Its unencrypted key."`
	TLSServerName     string  `env:"TLS_SERVER_NAME" derived:"the broker's host" help:"Expected in certificates."`
	SASLMechanism     string  `env:"SASL_MECHANISM" envDefault:"off" choices:"off,PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER,AWS_MSK_IAM" help:"The login."`
	SASLUsername      string  `env:"SASL_USERNAME" text:"1" help:"For PLAIN and SCRAM."`
	SASLUsernameFile  string  `env:"SASL_USERNAME_FILE" help:"The same from a file. Such files may rotate while tidemark runs."`
	SASLPassword      string  `env:"SASL_PASSWORD" text:"1" help:"Its password."`
	SASLPasswordFile  string  `env:"SASL_PASSWORD_FILE" help:"The same from a file."`
	OAuthTokenURL     string  `env:"SASL_OAUTH_TOKEN_URL" help:"Endpoint of the client credentials grant."`
	OAuthClientID     string  `env:"SASL_OAUTH_CLIENT_ID" text:"1" help:"For the grant."`
	OAuthClientIDFile string  `env:"SASL_OAUTH_CLIENT_ID_FILE" help:"The same from a file."`
	OAuthSecret       string  `env:"SASL_OAUTH_CLIENT_SECRET" text:"1" help:"Its secret."`
	OAuthSecretFile   string  `env:"SASL_OAUTH_CLIENT_SECRET_FILE" help:"The same from a file."`
	OAuthScope        string  `env:"SASL_OAUTH_SCOPE" help:"List of scopes."`
	OAuthAudience     string  `env:"SASL_OAUTH_AUDIENCE" help:"Audience to request."`
	OAuthCAFile       string  `env:"SASL_OAUTH_CA_FILE" derived:"the system's" help:"For the endpoint."`
	OAuthExtensions   string  `env:"SASL_OAUTH_EXTENSIONS" help:"List of name=value for the broker."`
	OAuthToken        string  `env:"SASL_OAUTH_TOKEN" text:"1" help:"Replaces the grant."`
	OAuthTokenFile    string  `env:"SASL_OAUTH_TOKEN_FILE" help:"The same from a file."`

	Format        string   `env:"FORMAT" envDefault:"json" choices:"json,avro,protobuf,raw" group:"Events" help:"Of payloads; raw is not read."`
	TimeField     string   `env:"TIME_FIELD" derived:"kafka:timestamp" help:"The event's time, or clock. With WATERMARK=upstream, header:tidemark.event_time."`
	TimeFormat    string   `env:"TIME_FORMAT" envDefault:"auto" text:"1" help:"auto, unix_s, unix_ms, unix_us, unix_ns, rfc3339, or a strftime pattern."`
	TimeZone      string   `env:"TIME_ZONE" envDefault:"UTC" help:"Europe/Berlin or +05:30; for calendar windows."`
	InputTimeZone string   `env:"INPUT_TIME_ZONE" derived:"TIME_ZONE" help:"For times that name none."`
	Framing       string   `env:"FRAMING" envDefault:"auto" choices:"auto,none,confluent,glue,apicurio,single_object,delimited" help:"What precedes a payload."`
	KeyFormat     string   `env:"KEY_FORMAT" envDefault:"auto" choices:"auto,bytes,int,long,uuid,registry" help:"Of kafka:key."`
	Unnest        string   `env:"UNNEST" text:"1" help:"Makes elements events: items as item."`
	Lookup        string   `env:"LOOKUP" text:"1" help:"Joins a topic or file:PATH: campaigns on ad_id as ad [since FIELD] [required]."`
	DedupBy       string   `env:"DEDUP_BY" help:"Fields that identify an event, to skip copies."`
	DedupFor      duration `env:"DEDUP_FOR" envDefault:"1h" help:"Event time for which ids are remembered."`
	KeyFields     string   `env:"KEY_FIELDS" envDefault:"kafka:key" help:"Fields to group by, or none."`
	SeriesFields  string   `env:"SERIES_FIELDS" help:"Fields that tell a key's counters or gauges apart."`
	SeriesFor     limit    `env:"SERIES_FOR" help:"Longest gap within a series, or off."`
	Filter        string   `env:"FILTER" text:"1" help:"Events to count: status >= 500."`

	RegistryURL          string `env:"SCHEMA_REGISTRY_URL" group:"Schemas" help:"Addresses of a Confluent-compatible registry, or of Apicurio's API."`
	RegistryIDs          string `env:"SCHEMA_REGISTRY_IDS" envDefault:"auto" choices:"auto,globalId,contentId" help:"Which of Apicurio's ids the payloads begin with."`
	RegistryUsername     string `env:"SCHEMA_REGISTRY_USERNAME" text:"1" help:"Basic authentication."`
	RegistryUsernameFile string `env:"SCHEMA_REGISTRY_USERNAME_FILE" help:"The same from a file, read at the start."`
	RegistryPassword     string `env:"SCHEMA_REGISTRY_PASSWORD" text:"1" help:"Its password."`
	RegistryPasswordFile string `env:"SCHEMA_REGISTRY_PASSWORD_FILE" help:"The same from a file."`
	RegistryToken        string `env:"SCHEMA_REGISTRY_TOKEN" text:"1" help:"Bearer authentication."`
	RegistryTokenFile    string `env:"SCHEMA_REGISTRY_TOKEN_FILE" help:"The same from a file."`
	RegistryCAFile       string `env:"SCHEMA_REGISTRY_CA_FILE" derived:"the system's" help:"Authorities to trust."`
	RegistryCertFile     string `env:"SCHEMA_REGISTRY_CERT_FILE" help:"Client certificate."`
	RegistryKeyFile      string `env:"SCHEMA_REGISTRY_KEY_FILE" derived:"the certificate file" help:"Its unencrypted key."`
	RegistryCluster      string `env:"SCHEMA_REGISTRY_LOGICAL_CLUSTER" help:"Confluent Cloud's lsrc-…."`
	RegistryIdentityPool string `env:"SCHEMA_REGISTRY_IDENTITY_POOL" help:"Confluent Cloud's pool-…."`
	SchemaFile           string `env:"SCHEMA_FILE" help:"An .avsc or .proto file."`
	SchemaMessage        string `env:"SCHEMA_MESSAGE" derived:"the file's first" help:"For Protobuf records that name none."`

	Watermark         string   `env:"WATERMARK" envDefault:"bounded" choices:"bounded,ascending,percentile,punctuated,upstream" group:"Watermarks" help:"The generator."`
	Bound             duration `env:"MAX_OUT_OF_ORDERNESS" envDefault:"5s" help:"The watermark's distance behind the newest event; for percentile, its ceiling."`
	Percentile        percent  `env:"WATERMARK_PERCENTILE" envDefault:"99" help:"Share of events to arrive ahead of the watermark."`
	WatermarkField    string   `env:"WATERMARK_FIELD" help:"For punctuated: a timestamp, or true for the event's own."`
	WatermarkInterval limit    `env:"WATERMARK_INTERVAL" envDefault:"0" help:"Its period; 0 is every event."`
	IdleTimeout       limit    `env:"IDLE_TIMEOUT" derived:"10s" help:"Quiet time until a partition stops holding the watermark. Off with WATERMARK=upstream."`
	IdleAdvance       boolean  `env:"IDLE_ADVANCE" envDefault:"false" help:"While all partitions are idle, advance with the clock."`
	MaxHold           limit    `env:"MAX_HOLD" envDefault:"off" help:"How far a fully read partition may hold back the leading one."`
	MaxDrift          limit    `env:"MAX_DRIFT" derived:"from the window" help:"How far ahead of the slowest partition to read: the greatest of size or gap, bound, 10s and twice MAX_HOLD."`
	MaxFuture         limit    `env:"MAX_FUTURE" derived:"10m" help:"Events further ahead of their Kafka timestamp or the clock are invalid. Off with WATERMARK=upstream."`

	Window        string  `env:"WINDOW" envDefault:"tumbling" choices:"tumbling,sliding,session,cumulative" group:"Windows" help:"The kind."`
	Size          lengths `env:"WINDOW_SIZE" envDefault:"1m" help:"Or several: 1m,1h,1d. 1d, 1w and 1mo follow the calendar."`
	Slide         length  `env:"WINDOW_SLIDE" help:"The slide, or the cumulative step."`
	Offset        shift   `env:"WINDOW_OFFSET" envDefault:"0" help:"Moves the edges; may be negative."`
	Align         string  `env:"WINDOW_ALIGN" envDefault:"epoch" choices:"epoch,local" help:"With local, edges follow TIME_ZONE's clock."`
	EmptyWindows  limit   `env:"EMPTY_WINDOWS" envDefault:"off" help:"How long to write a silent key's empty windows."`
	Gap           limit   `env:"WINDOW_GAP" help:"The silence that ends a session."`
	Cut           length  `env:"WINDOW_CUT" envDefault:"off" help:"No session crosses a multiple of this."`
	Aggregates    string  `env:"AGGREGATES" envDefault:"count" text:"1" help:"What results hold: count, sum(amount), p99(ms) where ok as slow."`
	Lateness      limit   `env:"ALLOWED_LATENESS" envDefault:"0" help:"How long a fired window still takes events."`
	LateScope     string  `env:"LATE_SCOPE" envDefault:"merged" choices:"merged,partition" help:"With partition, the log alone decides what is late."`
	EarlyInterval limit   `env:"EARLY_INTERVAL" envDefault:"off" help:"Wall-clock period of early results."`

	Having            string  `env:"HAVING" group:"Results" text:"1" help:"Results to write: count > 100."`
	Top               string  `env:"TOP" text:"1" help:"Keys to write: 3 by count per region."`
	ResultFormat      string  `env:"RESULT_FORMAT" envDefault:"json" choices:"json,connect" help:"connect adds its schema envelope."`
	ResultKey         string  `env:"RESULT_KEY" envDefault:"group" choices:"group,window" help:"With window, Kafka keys suit compaction."`
	OutputTimestamp   string  `env:"OUTPUT_TIMESTAMP" envDefault:"end" choices:"end,earliest,latest" help:"A result's own event time."`
	PublishWatermarks boolean `env:"PUBLISH_WATERMARKS" envDefault:"false" help:"For a job with WATERMARK=upstream."`
	OutputFrom        instant `env:"OUTPUT_FROM" help:"Write only windows that end after this time."`
	OutputUntil       instant `env:"OUTPUT_UNTIL" help:"Write none that end after this time."`

	CommitInterval     duration `env:"COMMIT_INTERVAL" envDefault:"1s" group:"Running" help:"Longest time between commits."`
	ReplicaTimeout     duration `env:"REPLICA_TIMEOUT" envDefault:"10s" help:"How long a silent replica keeps its work; 6s or more."`
	MaxState           size     `env:"MAX_STATE" derived:"from the container's limit" help:"Memory for state. Past it, reading stops."`
	Shards             count    `env:"SHARDS" envDefault:"1" help:"Units of work that replicas share."`
	KeysArePartitioned boolean  `env:"KEYS_ARE_PARTITIONED" envDefault:"false" help:"Promises that a key lives in one partition."`
	Standbys           standbys `env:"STANDBYS" envDefault:"1" help:"How many replicas besides its owner keep a copy of each shard, or all."`
	ExitOnFailure      boolean  `env:"EXIT_ON_FAILURE" envDefault:"true" help:"With false, a failed job stays up and shows why."`
	HTTPAddr           string   `env:"HTTP_ADDR" envDefault:":9310" help:"For the page, probes and metrics, or off."`
	ShowResults        boolean  `env:"SHOW_RESULTS" envDefault:"false" help:"Lets the page show results, and so keys."`
	Pprof              boolean  `env:"PPROF" envDefault:"false" help:"Serves /debug/pprof/."`
	LogLevel           string   `env:"LOG_LEVEL" envDefault:"info" choices:"debug,info,warn,error" help:"debug includes the Kafka client."`
	LogFormat          string   `env:"LOG_FORMAT" envDefault:"auto" choices:"auto,json,text" help:"auto is text on a terminal."`

	ReadAddr      string `env:"READ_ADDR" envDefault:"off" group:"Reads" help:"Where an application can ask for a key's open windows, such as 127.0.0.1:9311. The replica then keeps a copy of every shard."`
	ReadToken     string `env:"READ_TOKEN" text:"1" help:"The bearer token that a read must show. Required unless READ_ADDR is on loopback."`
	ReadTokenFile string `env:"READ_TOKEN_FILE" help:"The same from a file, which may change while tidemark runs."`
}
