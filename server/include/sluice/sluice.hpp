#pragma once

// Everything that an ordinary application needs. Each header states its own rules for threads and lifetimes.

#include <sluice/async/task.hpp>
#include <sluice/async/timeout.hpp>
#include <sluice/async/timer.hpp>
#include <sluice/async/topic.hpp>
#include <sluice/async/when_all.hpp>
#include <sluice/executor/sync_wait.hpp>
#include <sluice/middleware/access_log.hpp>
#include <sluice/middleware/auth.hpp>
#include <sluice/middleware/compression.hpp>
#include <sluice/middleware/cors.hpp>
#include <sluice/middleware/load_metrics.hpp>
#include <sluice/middleware/rate_limit.hpp>
#include <sluice/middleware/request_id.hpp>
#include <sluice/middleware/same_origin.hpp>
#include <sluice/middleware/server_timing.hpp>
#include <sluice/middleware/traceparent.hpp>
#include <sluice/middleware/trusted_proxies.hpp>
#include <sluice/server/app.hpp>
#include <sluice/server/background.hpp>
#include <sluice/server/batched.hpp>
#include <sluice/server/cached.hpp>
#include <sluice/server/http/body_stream.hpp>
#include <sluice/server/http/cookie_signer.hpp>
#include <sluice/server/http/file.hpp>
#include <sluice/server/http/form.hpp>
#include <sluice/server/http/html.hpp>
#include <sluice/server/http/parameters.hpp>
#include <sluice/server/http/stream.hpp>
#include <sluice/server/snapshot.hpp>
#include <sluice/server/test_client.hpp>
#include <sluice/server/timing.hpp>
#include <sluice/server/typed/json.hpp>
#include <sluice/server/upstream/upstream.hpp>
#include <sluice/server/websocket/websocket.hpp>
