openapi: 3.0.3
info:
  title: Headcount
  version: "1"
  description: |
    Counts distinct things and keeps sets of ids. docs/reference/http.md and the pages that it links to have the rules and limits.
    Answers may gain fields. An unknown field in a body is an error. Dates are in the site's time zone, with both ends included.
servers:
  - {url: .., description: The server that serves this file}
security: [{token: []}, {session: [], dashboard: []}]

paths:
  /v1/pfadd:
    post:
      summary: Add elements to a HyperLogLog
      security: &orAnonymous [{token: []}, {session: [], dashboard: []}, {}]
      parameters: [&pageSite {$ref: "#/components/parameters/pageSite"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [key, elements]
              properties:
                key: &string {type: string}
                elements: {type: array, items: {oneOf: [*string, {type: number}]}}
      responses: &changed {"200": {$ref: "#/components/responses/Changed"}, default: &error {$ref: "#/components/responses/Error"}}
  /v1/pfcount:
    get:
      summary: Count a HyperLogLog, or the union of several
      security: *orAnonymous
      parameters: [&keys {$ref: "#/components/parameters/keys"}, *pageSite]
      responses: &counted {"200": {$ref: "#/components/responses/Count"}, default: *error}
  /v1/pfmerge:
    post:
      summary: Merge HyperLogLogs into a key
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [key, sources], properties: {key: *string, sources: &strings {type: array, items: *string}}}}}
      responses: *changed
  /v1/sketch:
    parameters: [{name: format, in: query, schema: {type: string, enum: [delta, redis], default: delta}}]
    get:
      summary: Fetch the union of HyperLogLogs as bytes
      parameters: [*keys]
      responses:
        "200":
          description: The sketch
          content: &sketch {application/vnd.headcount.sketch.v1: &bytes {schema: {type: string, format: binary}}, application/octet-stream: *bytes}
        default: *error
    post:
      summary: Merge a sketch into a key
      security: *orAnonymous
      parameters: [&key {$ref: "#/components/parameters/key"}, *pageSite]
      requestBody: {required: true, content: *sketch}
      responses: *changed
  /v1/setbit:
    post:
      summary: Set or clear a bit
      security: *orAnonymous
      parameters: [*pageSite]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [key, offset, value]
              properties: {key: *string, offset: &offset {type: integer, format: int64, minimum: 0, maximum: 4294967295}, value: &bit {type: integer, enum: [0, 1]}}
      responses:
        "200": {description: "The bit before, or {} for a page", content: {application/json: {schema: {type: object, properties: {previous: *bit}}}}}
        default: *error
  /v1/getbit:
    get:
      summary: Read a bit
      parameters: [*key, {name: offset, in: query, required: true, schema: *offset}]
      responses:
        "200": {description: The bit, content: {application/json: {schema: {type: object, required: [value], properties: {value: *bit}}}}}
        default: *error
  /v1/bitcount:
    get: {summary: Count a bitmap's set bits, security: *orAnonymous, parameters: [*key, *pageSite], responses: *counted}
  /v1/bitmap:
    parameters: [*key]
    get:
      summary: Fetch a bitmap
      responses: {"200": {description: The Roaring portable format, content: &roaring {application/vnd.headcount.bitmap.v1: *bytes}}, default: *error}
    post: {summary: Set the bits of a bitmap, security: *orAnonymous, parameters: [*pageSite], requestBody: {required: true, content: *roaring}, responses: *changed}
  /v1/keys:
    get:
      summary: List keys in byte order
      parameters: [{name: prefix, in: query, schema: *string}, &after {$ref: "#/components/parameters/after"}, &limit {$ref: "#/components/parameters/limit"}]
      responses:
        "200":
          description: A page of keys
          content:
            application/json:
              schema: {type: object, required: [keys], properties: {keys: {type: array, items: {$ref: "#/components/schemas/Key"}}, next: &next {type: string, nullable: true}}}
        default: *error
  /v1/key:
    parameters: [*key]
    get:
      summary: Describe a key
      responses: {"200": {description: The key, content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}}, default: *error}
    delete:
      summary: Delete a key
      responses: &existed {"200": {$ref: "#/components/responses/Existed"}, default: *error}
  /v1/expire:
    post:
      summary: Set a key's time to live, or with null keep it for good
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [key, seconds], properties: {key: *string, seconds: &maybeInteger {type: integer, format: int64, nullable: true}}}}}
      responses: *existed
  /v1/import:
    post:
      summary: Merge up to 1,000 keys from another store
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [keys]
              properties:
                keys:
                  type: array
                  items:
                    type: object
                    required: [key_base64, type]
                    properties:
                      key_base64: &base64 {type: string, format: byte}
                      type: &keyType {type: string, enum: [hll, bitmap, counter]}
                      data_base64: *base64
                      length: &integer {type: integer, format: int64}
                      offset: *integer
                      value: *integer
                      ttl_ms: *integer
      responses:
        "200":
          description: A result for each key, in order
          content:
            application/json:
              schema:
                type: object
                properties:
                  results: {type: array, items: {type: object, properties: {size: *integer, merged: &boolean {type: boolean}, error: {$ref: "#/components/schemas/Failure"}}}}
        default: *error

  /v1/sites:
    get:
      summary: List the sites
      responses:
        "200": {description: The sites, content: {application/json: {schema: {type: object, required: [sites], properties: {sites: {type: array, items: {$ref: "#/components/schemas/Site"}}}}}}}
        default: *error
  /v1/sites/{site}:
    parameters: &ofSite [&site {$ref: "#/components/parameters/site"}]
    get:
      summary: Read a site's settings
      responses: &theSite {"200": {description: The site, content: &siteJSON {application/json: {schema: {$ref: "#/components/schemas/Site"}}}}, default: *error}
    put: {summary: "Create a site, or change the settings given", requestBody: {content: *siteJSON}, responses: *theSite}
    delete: {summary: "Delete a site, and leave its keys", responses: *existed}
  /v1/sites/{site}/status:
    parameters: *ofSite
    get:
      summary: Tell a site's last visit and last refusal
      responses:
        "200":
          description: Each is null until there is one
          content:
            application/json:
              schema:
                type: object
                properties:
                  last_visit: {type: object, nullable: true, properties: {at: &moment {type: string, format: date-time}, path: *string}}
                  last_refusal: {type: object, nullable: true, properties: {at: *moment, code: *string, message: *string}}
        default: *error
  /v1/sites/{site}/secret:
    parameters: *ofSite
    get:
      summary: Read the secret that signs users' JWTs (admin)
      responses: &secret
        "200": {description: The secret, content: {application/json: {schema: {type: object, required: [secret], properties: {secret: *string, created: *moment, previous_until: *moment}}}}}
        default: *error
    post:
      summary: Replace the secret (admin)
      requestBody: {content: {application/json: {schema: {type: object, properties: {grace_seconds: *integer}}}}}
      responses: *secret
  /v1/sites/{site}/log:
    parameters: *ofSite
    post:
      summary: Count a chunk of an access log
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                texts: *strings
                opening: *integer
                hits:
                  type: array
                  items:
                    type: object
                    description: url, referrer and agent are places in texts.
                    properties: {url: *integer, referrer: *integer, agent: *integer, time: *integer, register: *integer, rank: *integer, fingerprint: *integer, repeat: *integer}
      responses:
        "200": {description: What became of the hits, content: {application/json: {schema: {type: object, properties: {created: *boolean, counted: *integer, known: *integer, bots: *integer}}}}}
        default: *error

  /v1/sites/{site}/stats:
    parameters: *ofSite
    get:
      summary: Visitors and views of a site or some pages
      security: *orAnonymous
      parameters:
        - &from {$ref: "#/components/parameters/from"}
        - &to {$ref: "#/components/parameters/to"}
        - &by {$ref: "#/components/parameters/by"}
        - &format {$ref: "#/components/parameters/format"}
        - {name: path, in: query, description: A final * makes a prefix, schema: *strings}
      responses:
        "200":
          description: The figures
          content:
            text/csv: &text {schema: *string}
            application/json:
              schema:
                allOf:
                  - &report {$ref: "#/components/schemas/Report"}
                  - type: object
                    required: [visitors, views, online]
                    properties:
                      visitors: *integer
                      views: *integer
                      online: *integer
                      series: {type: array, items: {type: object, properties: {start: &date {type: string, format: date}, visitors: *integer, views: *integer}}}
        default: *error
  /v1/sites/{site}/pages:
    parameters: &ofRanking
      - *site
      - *from
      - *to
      - *limit
      - *format
      - {name: offset, in: query, schema: *integer}
      - {name: search, in: query, schema: *string}
      - {name: sort, in: query, schema: {type: string, enum: [visitors, views]}}
    get:
      summary: Rank pages
      responses:
        "200":
          description: A page of the ranking
          content:
            text/csv: *text
            application/json:
              schema:
                allOf:
                  - *report
                  - {type: object, required: [pages], properties: {total: *integer, pages: {type: array, items: {type: object, properties: {path: *string, visitors: *integer, views: *integer, online: *integer}}}}}
        default: *error
  /v1/sites/{site}/referrers:
    parameters: *ofRanking
    get:
      summary: Rank referrers
      responses:
        "200":
          description: A page of the ranking
          content:
            text/csv: *text
            application/json:
              schema:
                allOf:
                  - *report
                  - {type: object, required: [referrers], properties: {total: *integer, referrers: {type: array, items: {type: object, properties: {host: *string, visitors: *integer, views: *integer}}}}}
        default: *error
  /v1/sites/{site}/events:
    parameters: *ofRanking
    get:
      summary: Rank the tag's events
      responses:
        "200":
          description: A page of the ranking
          content:
            text/csv: *text
            application/json:
              schema:
                allOf:
                  - *report
                  - {type: object, required: [events], properties: {total: *integer, events: {type: array, items: {type: object, properties: {name: *string, visitors: *integer, views: *integer}}}}}
        default: *error
  /v1/sites/{site}/online:
    parameters: *ofSite
    get:
      summary: Visitors online, by page
      parameters: [*limit]
      responses:
        "200":
          description: The busiest pages
          content:
            application/json:
              schema: {type: object, required: [online], properties: {online: *integer, pages: {type: array, nullable: true, items: {type: object, properties: {path: *string, online: *integer}}}}}
        default: *error
  /v1/sites/{site}/counts:
    parameters: *ofSite
    get:
      summary: All-time figures to show on a page
      security: *orAnonymous
      parameters: [{name: url, in: query, schema: {type: string, default: /}}]
      responses:
        "200":
          description: The figures
          content:
            application/json:
              schema:
                type: object
                properties: {page-visitors: *integer, page-views: *integer, page-online: *integer, site-visitors: *integer, site-views: *integer, online: *integer, users-online: *integer}
        default: *error
  /v1/sites/{site}/badge.svg:
    parameters: *ofSite
    get:
      summary: A figure as an image
      security: *orAnonymous
      parameters:
        - {name: figure, in: query, description: A field of counts, schema: *string}
        - {name: path, in: query, schema: *string}
        - {name: label, in: query, schema: {type: string, maxLength: 100}}
      responses: {"200": {description: The badge, content: {image/svg+xml: *text}}, default: *error}
  /v1/sites/{site}/starting:
    parameters: *ofSite
    get:
      summary: List the totals carried over from another counter
      responses:
        "200": {description: The totals, content: {application/json: {schema: {type: object, properties: {starting: {type: array, items: {$ref: "#/components/schemas/Starting"}}}}}}}
        default: *error
    put:
      summary: Set the starting totals of a page, or without a path of the site
      requestBody: {required: true, content: &starting {application/json: {schema: {$ref: "#/components/schemas/Starting"}}}}
      responses: {"200": {description: The totals, content: *starting}, default: *error}
  /v1/sites/{site}/merge:
    parameters: *ofSite
    post:
      summary: Move a page's visits to another
      requestBody: {required: true, content: &merge {application/json: {schema: {type: object, required: [from, into], properties: {from: *string, into: *string}}}}}
      responses: {"200": {description: The paths as normalised, content: *merge}, default: *error}
  /v1/sites/{site}/days/{date}:
    parameters: [*site, {name: date, in: path, required: true, schema: *date}]
    delete:
      summary: Discard a day
      responses:
        "200": {description: The views removed, content: {application/json: {schema: {type: object, properties: {date: *date, views: *integer}}}}}
        default: *error

  /v1/sites/{site}/checkins:
    parameters: *ofSite
    post:
      summary: Check a user in
      parameters: [{name: Idempotency-Key, in: header, description: The same as request_id, schema: *string}]
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, properties: {user: &userID {oneOf: [*string, *integer]}, event: *string, date: *date, request_id: *string}}}}
      responses:
        "200": {description: Whether it was the day's first, content: {application/json: {schema: {type: object, required: [first], properties: {first: *boolean, date: *date}}}}}
        default: *error
    get:
      summary: Tell whether a user has checked in
      parameters: &ofCheckIn
        - &user {$ref: "#/components/parameters/user"}
        - &event {$ref: "#/components/parameters/event"}
        - {name: date, in: query, description: Today by default, schema: *date}
      responses:
        "200": {description: The answer, content: {application/json: {schema: {type: object, required: [done], properties: {done: *boolean, date: *date}}}}}
        default: *error
    delete: {summary: Undo a check-in, parameters: *ofCheckIn, responses: *existed}
  /v1/sites/{site}/calendar:
    parameters: *ofSite
    get:
      summary: A user's days and streaks
      parameters: [*user, *event, *from, *to, *format]
      responses:
        "200":
          description: The calendar
          content:
            text/csv: *text
            application/json:
              schema: {type: object, properties: {user: *string, days: {type: array, nullable: true, items: *date}, current_streak: *integer, longest_streak: *integer, today: *date}}
        default: *error
  /v1/sites/{site}/activity:
    parameters: *ofSite
    get:
      summary: List the events that users have done
      parameters: [*format]
      responses:
        "200":
          description: The events, and the number of users
          content:
            text/csv: *text
            application/json:
              schema: {type: object, properties: {users: *integer, events: {type: array, nullable: true, items: {type: object, properties: {name: *string, first: *date, last: *date}}}}}
        default: *error
    post:
      summary: Fill in past days
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [days]
              properties: {event: *string, days: {type: array, items: {type: object, required: [date, users], properties: {date: *date, users: {type: array, items: *userID}}}}}
      responses:
        "200": {description: How many pairs of user and day were new, content: {application/json: {schema: {type: object, required: [added], properties: {added: *integer}}}}}
        default: *error
  /v1/sites/{site}/active:
    parameters: *ofSite
    get:
      summary: Users who did an event on any of the dates, or on every one
      parameters: [*event, *from, *to, *by, *limit, *after, *format, {name: every, in: query, schema: *boolean}, {name: list, in: query, schema: *boolean}]
      responses: &users {"200": {$ref: "#/components/responses/Users"}, default: *error}
  /v1/sites/{site}/query:
    parameters: *ofSite
    post:
      summary: Users who match an expression
      parameters: [*format]
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [where], properties: {where: &where {$ref: "#/components/schemas/Where"}, list: *boolean, limit: *integer, after: *string}}}}
      responses: *users
  /v1/sites/{site}/retention:
    parameters: *ofSite
    get:
      summary: Cohorts of new users, and how many came back
      parameters: [*event, *from, *to, *format, {name: period, in: query, schema: &period {type: string, enum: [day, week, month]}}, {name: periods, in: query, schema: *integer}]
      responses:
        "200":
          description: The cohorts
          content:
            text/csv: *text
            application/json:
              schema:
                type: object
                required: [cohorts]
                properties: {cohorts: {type: array, items: {type: object, properties: {start: *date, size: *integer, returned: {type: array, nullable: true, items: *integer}}}}}
        default: *error
  /v1/sites/{site}/users:
    parameters: *ofSite
    delete: {summary: Erase a user, parameters: [{name: user, in: query, required: true, schema: *string}], responses: *existed}
  /v1/sites/{site}/users/online:
    parameters: *ofSite
    get:
      summary: Signed-in users who are online
      parameters: [{name: user, in: query, description: Adds online and offset for this user, schema: *string}, *limit, *after, *format]
      responses:
        "200":
          description: A page of users
          content:
            text/csv: *text
            application/json:
              schema: {type: object, required: [count], properties: {count: *integer, users: *strings, next: *next, online: *boolean, offset: *offset}}
        default: *error
  /v1/sites/{site}/users/online/events:
    parameters: *ofSite
    get:
      summary: Follow users as they come and go
      responses: {"200": {description: 'Server-sent events whose data is {"user"}', content: {text/event-stream: *text}}, default: *error}

  /v1/tokens:
    get:
      summary: List API tokens (admin)
      responses:
        "200": {description: The tokens, content: {application/json: {schema: {type: object, properties: {tokens: {type: array, items: {$ref: "#/components/schemas/Token"}}}}}}}
        default: *error
    post:
      summary: Create an API token (admin)
      requestBody: {required: true, content: &token {application/json: {schema: {$ref: "#/components/schemas/Token"}}}}
      responses: {"200": {description: The only answer that has the token's text, content: *token}, default: *error}
  /v1/tokens/{id}:
    parameters: [{name: id, in: path, required: true, schema: *string}]
    delete: {summary: Revoke an API token (admin), responses: *existed}
  /v1/session:
    post:
      summary: Sign in to the dashboard, and get its cookie
      security: [{dashboard: []}]
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [token], properties: {token: *string}}}}}
      responses: &signedIn
        "200": {description: The session's state, content: {application/json: {schema: {type: object, required: [signed_in], properties: {signed_in: *boolean}}}}}
        default: *error
    get: {summary: Check the session, responses: *signedIn}
    delete: {summary: Sign out, security: [{dashboard: []}], responses: *signedIn}
  /v1/sync:
    get:
      summary: Open a websocket with the subprotocol headcount.v1, which docs/reference/protocol.md describes
      security: []
      responses: {"101": {description: Credentials go in the first frame}, default: *error}
    post:
      summary: Send one message of the sync protocol, starting with Hello
      security: []
      requestBody: {required: true, content: &frames {application/octet-stream: *bytes}}
      responses: {"200": {description: "Frames, starting with Welcome", content: *frames}, default: {description: One Error frame, content: *frames}}

  /v1/backup:
    get:
      summary: Download a consistent backup (admin)
      responses: {"200": {description: A file for headcount restore, content: {application/zstd: *bytes}}, default: *error}
  /v1/status:
    get:
      summary: Tell how the server is doing (admin)
      responses: {"200": {description: The status, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}, default: *error}
  /v1/openapi.yaml:
    get: {summary: This file, security: [], responses: {"200": {description: OpenAPI 3.0, content: {application/yaml: *text}}}}
  /metrics:
    get: {summary: Metrics, security: [], responses: {"200": {description: Prometheus's text format, content: {text/plain: *text}}, "503": {description: Too many scrapes at once}}}
  /healthz:
    get:
      summary: Succeed while the process serves
      security: []
      responses: {"200": &well {description: All is well, content: {application/json: {schema: {type: object, required: [status], properties: {status: *string}}}}}}
  /readyz:
    get: {summary: Succeed while the store takes writes, security: [], responses: {"200": *well, default: *error}}

  /:
    get: {summary: "Go to the dashboard, or with --demo to the demo", security: [], responses: {"302": {description: A redirect}}}
  /dashboard:
    get: {summary: The dashboard, security: [], responses: &page {"200": {description: A page, content: {text/html: *text}}}}
  /headcount.js:
    get: {summary: The tag, security: [], responses: &script {"200": {description: A script, content: {text/javascript: *text}}}}
  /headcount.mjs:
    get: {summary: The SDK, security: [], responses: *script}
  /headcount.wasm:
    get: {summary: The SDK's core, security: [], responses: {"200": {description: A module, content: {application/wasm: *bytes}}}}
  /assets/{file}:
    parameters: [{name: file, in: path, required: true, schema: *string}]
    get: {summary: A file whose name holds its hash, security: [], responses: {"200": {description: The file, content: {"*/*": *bytes}}, "404": {description: No such file}}}
  /demo:
    get: {summary: "The demo, with --demo", security: [], responses: *page}
  /demo/blog:
    get: {summary: "A page with the tag, with --demo", security: [], responses: *page}
  /demo/sign-in:
    post:
      summary: Sign a JWT for any user of the demo site, with --demo
      security: []
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [user], properties: {user: *userID}}}}}
      responses: {"200": {description: "The JWT, and the highest bit of the demo's bitmaps", content: {application/json: {schema: {type: object, required: [token, max_offset], properties: {token: *string, max_offset: *offset}}}}}, default: *error}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "The admin token, an API token or a user's JWT. docs/reference/access.md says who may do what."}
    session: {type: apiKey, in: cookie, name: headcount_session}
    dashboard: {type: apiKey, in: header, name: X-Headcount-Dashboard, description: Any value. The call must come from the server's own origin.}
  parameters:
    key: {name: key, in: query, required: true, schema: *string}
    keys: {name: key, in: query, required: true, schema: {type: array, items: *string, minItems: 1, maxItems: 1024}}
    site: {name: site, in: path, required: true, schema: *string}
    pageSite: {name: site, in: query, description: "For a page without a token, which also sends an allowed Origin", schema: *string}
    from: {name: from, in: query, schema: *date}
    to: {name: to, in: query, schema: *date}
    by: {name: by, in: query, description: Adds a series, schema: *period}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1}}
    after: {name: after, in: query, description: The next of the page before, schema: *string}
    format: {name: format, in: query, schema: {type: string, enum: [json, csv], default: json}}
    user: {name: user, in: query, description: Needed unless a JWT names the user, schema: *string}
    event: {name: event, in: query, schema: {type: string, default: check-in}}
  responses:
    Error:
      description: A refusal or a failure. After a 503, try again.
      content: {application/json: {schema: {type: object, required: [error], properties: {error: {$ref: "#/components/schemas/Failure"}}}}}
    Changed: {description: "The outcome, or {} for a page", content: {application/json: {schema: {type: object, properties: {changed: *boolean, count: *integer}}}}}
    Count: {description: The count, content: {application/json: {schema: {type: object, required: [count], properties: {count: *integer}}}}}
    Existed: {description: Whether there was one, content: {application/json: {schema: {type: object, required: [existed], properties: {existed: *boolean}}}}}
    Users:
      description: The count, with a series or a list if one was asked for
      content:
        text/csv: *text
        application/json:
          schema:
            type: object
            required: [count]
            properties: {count: *integer, from: *string, to: *string, users: *strings, next: *next, series: {type: array, items: {type: object, properties: {start: *date, count: *integer}}}}
  schemas:
    Failure: {type: object, required: [code, message], properties: {code: {type: string, description: Stable; docs/reference/http.md lists them}, message: *string}}
    Key:
      type: object
      required: [key, type, count, size]
      properties: {key: *string, key_base64: *base64, type: *keyType, count: *integer, size: *integer, expires_at: {type: string, format: date-time, nullable: true}}
    Site:
      type: object
      properties:
        id: *string
        origins: *strings
        timezone: *string
        public_counts: *boolean
        public: {type: array, items: {$ref: "#/components/schemas/Prefix"}}
        writer_budget: *integer
        visit_budget: *integer
        query_parameters: *strings
        page_cap: *integer
        keep_days: *integer
        user_ids: {type: string, enum: [string, integer]}
        users_may_undo: *boolean
        generated: {type: boolean, readOnly: true}
    Prefix:
      type: object
      required: [prefix, type]
      properties:
        prefix: *string
        type: *keyType
        max_keys: *integer
        ttl_seconds: *integer
        max_offset: *offset
        clearing: *boolean
        budgets: {type: object, properties: {registers: *integer, bits: *integer, increments: *integer, new_keys: *integer}}
    Report:
      type: object
      properties: {from: *string, to: *string, standard_error: &number {type: number}, overcounts: *boolean, incomplete: *boolean, kept_from: *date}
    Starting: {type: object, properties: {path: *string, visitors: *integer, views: *integer}}
    Where:
      type: object
      description: An event and its dates, or one of and, or and not.
      properties: {event: *string, from: *date, to: *date, every: *boolean, and: {type: array, items: *where}, or: {type: array, items: *where}, not: *where}
    Token:
      type: object
      properties:
        name: *string
        prefixes: *strings
        write: *boolean
        id: {type: string, readOnly: true}
        created: {type: string, format: date-time, readOnly: true}
        token: {type: string, readOnly: true}
    Status:
      type: object
      required: [version, uptime_seconds, ready, warnings, memory, keys, disk_bytes, evictions, cold_reads, connections, batches, refusals, sync]
      properties:
        version: *string
        uptime_seconds: *integer
        ready: *boolean
        reason: {type: string, description: Why the server is not ready}
        warnings: *strings
        memory: {type: object, properties: {resident_bytes: *maybeInteger, budget_bytes: *integer, key_bytes: *integer, key_limit_bytes: *integer}}
        keys: *integer
        disk_bytes: *integer
        engine: {type: object, description: "Only with --store, when the figures of keys, disk and syncs are 0", properties: {round_trips: *integer, commands: *integer}}
        evictions: *integer
        cold_reads: *integer
        connections: {type: object, properties: {http: *integer, sync: *integer, redis: *integer}}
        batches: {type: object, properties: {applied: *integer, repeated: *integer, deferred: *integer}}
        refusals: {type: array, items: {type: object, properties: {door: *string, reason: *string, count: *integer}}}
        sync: {type: object, properties: {count: *integer, mean_seconds: *number, p99_seconds: {type: number, nullable: true}}}
