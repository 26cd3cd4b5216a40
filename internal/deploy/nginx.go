package deploy

import (
	"cmp"
	"fmt"
	"strings"
)

// nginxConfig keeps every file of nginx's in its prefix folder, so that it needs no
// root, and spools nothing. A frontend that was slow to start is not set aside.
const nginxConfig = `worker_processes auto;
worker_rlimit_nofile %[1]d;
pid nginx.pid;
error_log stderr;

events {
  worker_connections 65535;
  multi_accept on;
}

http {
  access_log off;
  client_max_body_size 45m;
  keepalive_timeout %[2]s;
  client_body_temp_path nginx-temp;
  proxy_temp_path nginx-temp;
  fastcgi_temp_path nginx-temp;
  uwsgi_temp_path nginx-temp;
  scgi_temp_path nginx-temp;
%[3]s
  upstream frontends {
%[4]s    keepalive 512;
    keepalive_timeout %[2]s;
  }

  server {
    listen %[5]s;
    location / {
      proxy_pass http://frontends;
      proxy_http_version 1.1;
      proxy_set_header Connection "";
      proxy_request_buffering off;
      proxy_buffering off;
      proxy_read_timeout 24h;
      proxy_send_timeout 24h;
    }
  }
}
`

const nginxImage = "nginx:1.27.4"

func (b *builder) addNginx(frontends []PortID) {
	settings := b.recipe.Frontend
	b.API = b.port("the API", publicPort, 1, b.head)
	idle := b.nginxWord("nginx_keepalive_timeout", cmp.Or(string(settings.KeepAlive), "600s"))
	var session, servers string
	if settings.Affinity {
		header := b.nginxWord("nginx_session_affinity_header", cmp.Or(settings.AffinityHeader, "X-Dynamo-Session-ID"))
		session = fmt.Sprintf("\n  map $http_%[1]s $session {\n    \"\" $request_id;\n    default $http_%[1]s;\n  }\n", strings.ReplaceAll(strings.ToLower(header), "-", "_"))
		servers = "    hash $session consistent;\n"
	}
	for _, port := range frontends {
		servers += fmt.Sprintf("    server %s max_fails=0;\n", b.address(port))
	}
	files := 1 << 17 // two for each connection
	if settings.RaiseUlimit {
		files = 1 << 20
	}
	config := b.addFile("nginx.conf", Text(fmt.Sprintf(nginxConfig, files, idle, session, servers, listenAddress+":"+b.API.text())))
	image := settings.NginxContainer
	if image == "" || image == "nginx" || image == "nginx-sqsh" {
		image = nginxImage
	}
	b.add(Process{
		Name: string(Nginx), Role: Nginx, Stage: StageFrontend, Nodes: []int{b.head}, Image: image,
		Argv: []Text{"nginx", "-e", "stderr", "-p", scratchFolder, "-c", config, "-g", "daemon off;"},
	})
}

// nginxWord returns a setting that nginx can only read as one plain word.
func (b *builder) nginxWord(key, value string) string {
	if !isPlainName(value) {
		b.fail(b.recipe.Frontend.At(key), "", "%s may hold only letters, digits, - and _, found %q", key, value)
	}
	return value
}

func isPlainName(name string) bool {
	return name != "" && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789-_") == ""
}
