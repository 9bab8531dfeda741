// A small web service: log in, upload pictures, follow the progress, and get thumbnails.
#include <iostream>

#include "service.hpp"

int main(int argc, char** argv) {
    sluice::app app{sluice::settings::from_command_line(argc, argv)};
    app.use(sluice::request_id());
    thumbnails::add_routes(app);
    app.serve_health();
    app.serve_metrics();
    app.serve_dashboard();
    app.on_start([&app] {
        std::cout << "Open " << app.url() << " and log in as demo, with the password demo. Or try:\n"
                  << "  curl -c /tmp/cookies " << app.url() << "/login -d user=demo -d password=demo\n"
                  << "  curl -b /tmp/cookies " << app.url()
                  << "/api/thumbnails -F picture=@photo.jpg -o small.png\n"
                  << "  curl -b /tmp/cookies " << app.url() << "/api/progress\n"
                  << "  curl " << app.url() << "/ping\n"
                  << app.url() << "/docs lists the routes, and lets you try them.\n"
                  << std::flush;
    });
    return app.run();
}
