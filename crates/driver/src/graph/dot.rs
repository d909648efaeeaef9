//! A graph in Graphviz's language.

use warpsmith_base::demangle;

use super::action::Action;
use crate::command::Command;
use crate::driver::Driver;
use crate::error::Result;
use crate::ids::GraphId;

impl Driver {
    pub fn draw_graph(&self, graph: GraphId) -> Result<String> {
        Ok(format!("digraph dot {{\n{}}}\n", self.draw_cluster(graph)?))
    }

    fn draw_cluster(&self, graph: GraphId) -> Result<String> {
        let mut text = format!("subgraph cluster_{0} {{\nlabel=\"graph {0}\"\n", graph.0);
        let mut inner_graphs = String::new();
        for (id, node) in self.graphs.nodes_of(graph)? {
            let label = format!("{}: {:?}{}", node.number, node.action.kind(), self.details(&node.action));
            let label = label.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            text += &format!("node_{} [shape=box, label=\"{label}\"]\n", id.0);
            text.extend(node.dependencies.iter().map(|edge| format!("node_{} -> node_{}\n", edge.node.0, id.0)));
            for inner in node.action.inner_graphs() {
                inner_graphs += &self.draw_cluster(*inner)?;
            }
        }
        Ok(format!("{text}}}\n{inner_graphs}"))
    }

    fn details(&self, action: &Action) -> String {
        match action {
            Action::Command(Command::Launch(launch)) => {
                let function = self.modules.function(launch.function);
                let name = function.map(|function| demangle(&function.kernel.name).to_string()).unwrap_or_default();
                format!("\n{name}\n<<<{:?}, {:?}, {}>>>", launch.grid, launch.block, launch.shared)
            }
            Action::Command(Command::Copy { size, .. }) => format!("\n{size} bytes"),
            Action::Command(Command::CopyBox { extent: [width, height, depth], .. }) => {
                format!("\n{width} x {height} x {depth} bytes")
            }
            Action::Command(Command::Fill { extent: [width, height], element, .. }) => {
                format!("\n{width} x {height} of {element:?}")
            }
            Action::Command(Command::Free(address)) => format!("\n{address:#x}"),
            Action::Allocate(reservation) => format!("\n{} bytes at {:#x}", reservation.size, reservation.address),
            _ => action.inner_graphs().iter().map(|inner| format!("\ngraph {}", inner.0)).collect(),
        }
    }
}
