# handback in front of Browserless. No token has a default:
#   printf '%s_TOKEN=%s\n' AGENT "$(openssl rand -hex 24)" OPERATOR "$(openssl rand -hex 24)" >.env
#   docker compose up --build
# Agents connect to ws://127.0.0.1:9223/?handback_token=<AGENT_TOKEN>.
# The dashboard is http://127.0.0.1:9224/#<OPERATOR_TOKEN>.
services:
  handback:
    build: .
    environment:
      # Rules need the flag; see SECURITY.md.
      HANDBACK_UPSTREAM: ws://browserless:3000/chromium?--disable-blink-features=BackgroundFetch
      HANDBACK_UPSTREAM_WAIT: 25s
      HANDBACK_LISTEN: 0.0.0.0:9223
      HANDBACK_HUMAN_LISTEN: 0.0.0.0:9224
      HANDBACK_PUBLIC_URL: ${PUBLIC_URL:-http://127.0.0.1:9224}
      HANDBACK_AGENT_TOKEN: ${AGENT_TOKEN:?set it in .env; see the top of compose.yaml}
      HANDBACK_OPERATOR_TOKEN: ${OPERATOR_TOKEN:?set it in .env; see the top of compose.yaml}
    ports:
      - 127.0.0.1:9223:9223
      - 127.0.0.1:9224:9224
    # An agent that joins the default network reaches handback, and not the browser.
    networks: [default, browser]
    depends_on: [browserless]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # The drain takes up to 20 s, and Compose would wait only 10.
    stop_grace_period: 30s

  browserless:
    image: ghcr.io/browserless/chromium:v2.42.0
    environment:
      # Browserless ends every session at this age, 30 s by default, even with a person in it.
      TIMEOUT: "7200000"
    networks: [browser]
    shm_size: 1gb

networks:
  browser:
