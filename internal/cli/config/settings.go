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
	Brokers           string  `env:"BROKERS" derived:"required" group:"Kafka" help:"The brokers to connect to first, as a list of host:port. The port defaults to 9092."`
	InputTopic        string  `env:"INPUT_TOPIC" derived:"required" help:"The topic to read, or a list of topics. The default names of other topics are made from the first."`
	ResultsTopic      string  `env:"RESULTS_TOPIC" derived:"<input>.results" help:"The topic to which results are written."`
	LateTopic         string  `env:"LATE_TOPIC" derived:"<input>.late" help:"The topic for events that come after their windows have closed."`
	InvalidTopic      string  `env:"INVALID_TOPIC" derived:"<input>.invalid" help:"The topic for records that the job cannot read."`
	AppID             string  `env:"APP_ID" derived:"tidemark.<results topic>" help:"The name of the job, which its replicas share. It is the group that lag tools show, and the prefix of internal names."`
	StateTopic        string  `env:"STATE_TOPIC" derived:"<app id>.state" help:"The compacted topic that holds the open windows and the offsets."`
	CreateTopics      boolean `env:"CREATE_TOPICS" envDefault:"true" help:"Whether to create the topics that are missing. The input is never created."`
	ReplicationFactor count   `env:"REPLICATION_FACTOR" derived:"the broker's" help:"The replication factor of the topics that tidemark creates."`
	StartAt           string  `env:"START_AT" envDefault:"earliest" help:"Where a job without state begins to read: earliest, latest or an RFC 3339 time."`
	StopAt            string  `env:"STOP_AT" envDefault:"never" choices:"never,end,caught_up" help:"With end or caught_up, the job exits once it has read what the input had at its start. With end it also fires every window, and is then finished for good."`
	AcceptLostInput   boolean `env:"ACCEPT_LOST_INPUT" envDefault:"false" help:"Whether to go on when input that the job has not read is gone, as after retention."`
	StartupTimeout    limit   `env:"STARTUP_TIMEOUT" envDefault:"2m" help:"How long commands and runs with STOP_AT wait for Kafka. For check, the default is 10s."`
	ClientID          string  `env:"CLIENT_ID" help:"The client id by which brokers apply quotas. If it is unset, it is tidemark."`
	Rack              string  `env:"RACK" help:"The zone of this replica, so that it can fetch from brokers in the same zone."`
	Compression       string  `env:"COMPRESSION" envDefault:"snappy" choices:"none,gzip,snappy,lz4,zstd" help:"It is how the records that tidemark writes are compressed."`

	TLS               boolean `env:"TLS" derived:"false" group:"Security" help:"Whether to connect with TLS. A TLS file, an SSL:// broker or AWS_MSK_IAM turns it on."`
	TLSCAFile         string  `env:"TLS_CA_FILE" derived:"the system's" help:"A PEM file with the certificate authorities to trust."`
	TLSCertFile       string  `env:"TLS_CERT_FILE" help:"A PEM file with the client's certificate, for mutual TLS."`
	TLSKeyFile        string  `env:"TLS_KEY_FILE" derived:"the certificate file" help:"A PEM file with the key of that certificate. It must not be encrypted."`
	TLSServerName     string  `env:"TLS_SERVER_NAME" derived:"the broker's host" help:"The name that the brokers' certificates must have."`
	SASLMechanism     string  `env:"SASL_MECHANISM" envDefault:"off" choices:"off,PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER,AWS_MSK_IAM" help:"It is how tidemark logs in."`
	SASLUsername      string  `env:"SASL_USERNAME" text:"1" help:"The user name for PLAIN and SCRAM."`
	SASLUsernameFile  string  `env:"SASL_USERNAME_FILE" help:"The same from a file. Such files may rotate while tidemark runs."`
	SASLPassword      string  `env:"SASL_PASSWORD" text:"1" help:"The password for PLAIN and SCRAM."`
	SASLPasswordFile  string  `env:"SASL_PASSWORD_FILE" help:"The same from a file."`
	OAuthTokenURL     string  `env:"SASL_OAUTH_TOKEN_URL" help:"The endpoint from which to get tokens, by OAuth's client credentials grant."`
	OAuthClientID     string  `env:"SASL_OAUTH_CLIENT_ID" text:"1" help:"The client id to show to that endpoint."`
	OAuthClientIDFile string  `env:"SASL_OAUTH_CLIENT_ID_FILE" help:"The same from a file."`
	OAuthSecret       string  `env:"SASL_OAUTH_CLIENT_SECRET" text:"1" help:"The client secret to show to that endpoint."`
	OAuthSecretFile   string  `env:"SASL_OAUTH_CLIENT_SECRET_FILE" help:"The same from a file."`
	OAuthScope        string  `env:"SASL_OAUTH_SCOPE" help:"The list of scopes to ask for."`
	OAuthAudience     string  `env:"SASL_OAUTH_AUDIENCE" help:"The audience to ask for."`
	OAuthCAFile       string  `env:"SASL_OAUTH_CA_FILE" derived:"the system's" help:"A PEM file with the certificate authorities to trust for that endpoint."`
	OAuthExtensions   string  `env:"SASL_OAUTH_EXTENSIONS" help:"A list of name=value that is sent to the broker with the token."`
	OAuthToken        string  `env:"SASL_OAUTH_TOKEN" text:"1" help:"A token to log in with, in place of one from an endpoint."`
	OAuthTokenFile    string  `env:"SASL_OAUTH_TOKEN_FILE" help:"The same from a file."`

	Format        string   `env:"FORMAT" envDefault:"json" choices:"json,avro,protobuf,raw" group:"Events" help:"It is the format of the records' values. With raw, they are not decoded."`
	TimeField     string   `env:"TIME_FIELD" derived:"kafka:timestamp" help:"The field that has an event's time, or clock for the time of reading. With WATERMARK=upstream, the default is header:tidemark.event_time."`
	TimeFormat    string   `env:"TIME_FORMAT" envDefault:"auto" text:"1" help:"How that time is written: auto, unix_s, unix_ms, unix_us, unix_ns, rfc3339, or a strftime pattern."`
	TimeZone      string   `env:"TIME_ZONE" envDefault:"UTC" help:"The zone in which days, weeks and months begin, such as Europe/Berlin or +05:30."`
	InputTimeZone string   `env:"INPUT_TIME_ZONE" derived:"TIME_ZONE" help:"The zone of the events' times that name none."`
	Framing       string   `env:"FRAMING" envDefault:"auto" choices:"auto,none,confluent,glue,apicurio,single_object,delimited" help:"It says which header, such as a schema's id, comes before a payload."`
	KeyFormat     string   `env:"KEY_FORMAT" envDefault:"auto" choices:"auto,bytes,int,long,uuid,registry" help:"It says how the bytes of kafka:key are read."`
	Unnest        string   `env:"UNNEST" text:"1" help:"An array of which each element becomes an event, such as: items as item."`
	Lookup        string   `env:"LOOKUP" text:"1" help:"Tables in which each event finds a row, from a topic or from file:PATH. Each is written as: campaigns on ad_id as ad [since FIELD] [required]."`
	DedupBy       string   `env:"DEDUP_BY" help:"The fields that identify an event. A later event with the same key and the same values of them is skipped."`
	DedupFor      duration `env:"DEDUP_FOR" envDefault:"1h" help:"For how long, in event time, those values are remembered."`
	KeyFields     string   `env:"KEY_FIELDS" envDefault:"kafka:key" help:"The fields by which events are grouped, or none for a single group."`
	SeriesFields  string   `env:"SERIES_FIELDS" help:"The fields that tell a key's counters or gauges apart."`
	SeriesFor     limit    `env:"SERIES_FOR" help:"The longest gap between two events of one counter or gauge, or off for no limit. A job that has those must set it."`
	Filter        string   `env:"FILTER" text:"1" help:"The condition that an event must meet to be counted, such as: status >= 500."`

	RegistryURL          string `env:"SCHEMA_REGISTRY_URL" group:"Schemas" help:"The addresses of a Confluent-compatible registry, or of Apicurio's API."`
	RegistryIDs          string `env:"SCHEMA_REGISTRY_IDS" envDefault:"auto" choices:"auto,globalId,contentId" help:"It says which of Apicurio's ids the payloads begin with."`
	RegistryUsername     string `env:"SCHEMA_REGISTRY_USERNAME" text:"1" help:"The user name for the registry's basic authentication."`
	RegistryUsernameFile string `env:"SCHEMA_REGISTRY_USERNAME_FILE" help:"The same from a file, read at the start."`
	RegistryPassword     string `env:"SCHEMA_REGISTRY_PASSWORD" text:"1" help:"The password for the registry's basic authentication."`
	RegistryPasswordFile string `env:"SCHEMA_REGISTRY_PASSWORD_FILE" help:"The same from a file."`
	RegistryToken        string `env:"SCHEMA_REGISTRY_TOKEN" text:"1" help:"A bearer token for the registry."`
	RegistryTokenFile    string `env:"SCHEMA_REGISTRY_TOKEN_FILE" help:"The same from a file."`
	RegistryCAFile       string `env:"SCHEMA_REGISTRY_CA_FILE" derived:"the system's" help:"A PEM file with the certificate authorities to trust for the registry."`
	RegistryCertFile     string `env:"SCHEMA_REGISTRY_CERT_FILE" help:"A PEM file with the client's certificate for the registry."`
	RegistryKeyFile      string `env:"SCHEMA_REGISTRY_KEY_FILE" derived:"the certificate file" help:"A PEM file with the key of that certificate. It must not be encrypted."`
	RegistryCluster      string `env:"SCHEMA_REGISTRY_LOGICAL_CLUSTER" help:"The id of the registry in Confluent Cloud, which begins with lsrc-."`
	RegistryIdentityPool string `env:"SCHEMA_REGISTRY_IDENTITY_POOL" help:"The id of the identity pool in Confluent Cloud, which begins with pool-."`
	SchemaFile           string `env:"SCHEMA_FILE" help:"An .avsc or .proto file with the schema of the payloads."`
	SchemaMessage        string `env:"SCHEMA_MESSAGE" derived:"the file's first" help:"The message type of Protobuf records that do not name one."`

	Watermark         string   `env:"WATERMARK" envDefault:"bounded" choices:"bounded,ascending,percentile,punctuated,upstream" group:"Watermarks" help:"It is how the job judges that no older event will come."`
	Bound             duration `env:"MAX_OUT_OF_ORDERNESS" envDefault:"5s" help:"How far the watermark stays behind the newest event. With WATERMARK=percentile, it is the most that it stays behind."`
	Percentile        percent  `env:"WATERMARK_PERCENTILE" envDefault:"99" help:"With WATERMARK=percentile, the percentage of events that should arrive ahead of the watermark."`
	WatermarkField    string   `env:"WATERMARK_FIELD" help:"With WATERMARK=punctuated, the field in which the producer states the watermark. It holds a time, or true for the event's own time."`
	WatermarkInterval limit    `env:"WATERMARK_INTERVAL" envDefault:"0" help:"How often the watermark moves. With 0, it moves at every event."`
	IdleTimeout       limit    `env:"IDLE_TIMEOUT" derived:"10s" help:"For how long a partition must be quiet before it stops holding the watermark. With WATERMARK=upstream, the default is off."`
	IdleAdvance       boolean  `env:"IDLE_ADVANCE" envDefault:"false" help:"Whether the watermark moves on with the clock while all partitions are idle, so that the last windows close."`
	MaxHold           limit    `env:"MAX_HOLD" envDefault:"off" help:"How far a partition that has been read to its end may hold the watermark behind the leading partition."`
	MaxDrift          limit    `env:"MAX_DRIFT" derived:"from the window" help:"How far ahead of the slowest partition the others are read. The default is the greatest of the window's size or gap, MAX_OUT_OF_ORDERNESS, 10s and twice MAX_HOLD."`
	MaxFuture         limit    `env:"MAX_FUTURE" derived:"10m" help:"An event is invalid if its time is further than this ahead of its Kafka timestamp or the clock. With WATERMARK=upstream, the default is off."`

	Window        string  `env:"WINDOW" envDefault:"tumbling" choices:"tumbling,sliding,session,cumulative" group:"Windows" help:"It is the kind of window."`
	Size          lengths `env:"WINDOW_SIZE" envDefault:"1m" help:"The length of a window, or several such as 1m,1h,1d. The sizes 1d, 1w and 1mo follow the calendar."`
	Slide         length  `env:"WINDOW_SLIDE" help:"How often a sliding window begins, or the step by which a cumulative one grows."`
	Offset        shift   `env:"WINDOW_OFFSET" envDefault:"0" help:"By how much the edges of windows are moved. It may be negative."`
	Align         string  `env:"WINDOW_ALIGN" envDefault:"epoch" choices:"epoch,local" help:"With local, the edges of windows shorter than a day follow the clock of TIME_ZONE."`
	EmptyWindows  limit   `env:"EMPTY_WINDOWS" envDefault:"off" help:"For how long after a key's last window with events its empty windows are written."`
	Gap           limit   `env:"WINDOW_GAP" help:"The silence that ends a session."`
	Cut           length  `env:"WINDOW_CUT" envDefault:"off" help:"No session crosses a multiple of this length, such as 1d."`
	Aggregates    string  `env:"AGGREGATES" envDefault:"count" text:"1" help:"The columns of a result, such as: count, sum(amount), p99(ms) where ok as slow."`
	Lateness      limit   `env:"ALLOWED_LATENESS" envDefault:"0" help:"For how long a window that has fired still takes events, and writes a new revision for each."`
	LateScope     string  `env:"LATE_SCOPE" envDefault:"merged" choices:"merged,partition" help:"With partition, an event is also judged by its own partition's watermark, so that the same log gives the same late events."`
	EarlyInterval limit   `env:"EARLY_INTERVAL" envDefault:"off" help:"How often, by the wall clock, open windows that have changed write an early result."`

	Having            string  `env:"HAVING" group:"Results" text:"1" help:"The condition that a result must meet to be written, such as: count > 100."`
	Top               string  `env:"TOP" text:"1" help:"Which of a window's keys are written, such as: 3 by count per region."`
	ResultFormat      string  `env:"RESULT_FORMAT" envDefault:"json" choices:"json,connect" help:"With connect, each result comes with the schema that Kafka Connect needs."`
	ResultKey         string  `env:"RESULT_KEY" envDefault:"group" choices:"group,window" help:"With window, a result's Kafka key names its window too, which suits a compacted topic or a database."`
	OutputTimestamp   string  `env:"OUTPUT_TIMESTAMP" envDefault:"end" choices:"end,earliest,latest" help:"It chooses a result's own event time: the window's end, or the time of its earliest or latest event."`
	PublishWatermarks boolean `env:"PUBLISH_WATERMARKS" envDefault:"false" help:"Whether to write the watermark into the results topic, for a second job with WATERMARK=upstream."`
	OutputFrom        instant `env:"OUTPUT_FROM" help:"Only windows that end after this time are written."`
	OutputUntil       instant `env:"OUTPUT_UNTIL" help:"No window that ends after this time is written."`

	CommitInterval     duration `env:"COMMIT_INTERVAL" envDefault:"1s" group:"Running" help:"The longest time between two commits."`
	ReplicaTimeout     duration `env:"REPLICA_TIMEOUT" envDefault:"10s" help:"For how long a replica that has gone silent keeps its shards. Brokers usually refuse less than 6s."`
	MaxState           size     `env:"MAX_STATE" derived:"from the container's limit" help:"The memory that a replica's state and copies may take. Past it, reading stops."`
	Shards             count    `env:"SHARDS" envDefault:"1" help:"Into how many parts the keys are divided, so that replicas can share the work."`
	KeysArePartitioned boolean  `env:"KEYS_ARE_PARTITIONED" envDefault:"false" help:"Your promise that all events of a key are in one input partition, so that shards need not pass events to each other."`
	Standbys           standbys `env:"STANDBYS" envDefault:"1" help:"How many replicas besides its owner keep a copy of each shard, or all."`
	ExitOnFailure      boolean  `env:"EXIT_ON_FAILURE" envDefault:"true" help:"With false, a job that has failed stays up, and its status shows why."`
	HTTPAddr           string   `env:"HTTP_ADDR" envDefault:":9310" help:"Where the status page, the probes and the metrics are served, or off."`
	ShowResults        boolean  `env:"SHOW_RESULTS" envDefault:"false" help:"Whether the status page shows recent results, and so their keys."`
	Pprof              boolean  `env:"PPROF" envDefault:"false" help:"Whether Go's profiles are served at /debug/pprof/."`
	LogLevel           string   `env:"LOG_LEVEL" envDefault:"info" choices:"debug,info,warn,error" help:"With debug, the log includes that of the Kafka client."`
	LogFormat          string   `env:"LOG_FORMAT" envDefault:"auto" choices:"auto,json,text" help:"With auto, the log is text on a terminal and JSON elsewhere."`

	ReadAddr      string `env:"READ_ADDR" envDefault:"off" group:"Reads" help:"Where an application can ask for a key's open windows, such as 127.0.0.1:9311. The replica then keeps a copy of every shard."`
	ReadToken     string `env:"READ_TOKEN" text:"1" help:"The bearer token that a read must show. Required unless READ_ADDR is on loopback."`
	ReadTokenFile string `env:"READ_TOKEN_FILE" help:"The same from a file, which may change while tidemark runs."`
}
