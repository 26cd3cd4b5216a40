package launch

import "path/filepath"

// MetricsURLs lists the engines' Prometheus pages.
func (s *Server) MetricsURLs() (urls []string) {
	for _, port := range s.deployment.Metrics {
		urls = append(urls, "http://"+s.Addresses[port]+"/metrics")
	}
	return urls
}

// Logs lists the log files of the deployment's processes.
func (s *Server) Logs() (files []string) {
	for _, c := range s.Commands {
		files = append(files, filepath.Join(s.logs, c.Name+".log"))
	}
	return files
}
