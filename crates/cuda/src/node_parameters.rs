//! The structures in which a program describes each kind of node, and what the driver makes of them.

use warpsmith_driver::graph::{Action, Branching, Edge, NodeKind};
use warpsmith_driver::{
    Command, ContextId, Driver, Error, EventId, FunctionId, GraphId, Integer, KernelLaunch, NodeId, Result, ensure,
};
use warpsmith_ffi::{In, Out};

use crate::copy::Copy3d;
use crate::launch::Arguments;
use crate::pool::{DEVICE_ACCESS, Properties};
use crate::stream::host_function;
use crate::values::Operation;

const CHILD_IS_MOVED: u32 = 1;
/// By `CUgraphConditionalNodeType`.
const BRANCHINGS: [Branching; 3] = [Branching::If, Branching::While, Branching::Switch];

/// Where a new node goes.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub context: ContextId,
    pub graph: GraphId,
    pub after: &'a [Edge],
}

pub trait Parameters: Copy {
    fn action(self, driver: &mut Driver) -> Result<Action>;

    /// Fails for a node of another kind. What the result points to is the node's, and lasts until that is changed.
    fn of(driver: &mut Driver, node: NodeId) -> Result<Self>;

    fn add(self, driver: &mut Driver, place: Place<'_>) -> Result<NodeId> {
        let action = self.action(driver)?;
        driver.add_node(place.context, place.graph, place.after, action)
    }
}

fn command_of(driver: &Driver, node: NodeId) -> Result<&Command> {
    match &driver.graphs.node(node)?.action {
        Action::Command(command) => Ok(command),
        _ => Err(Error::InvalidValue),
    }
}

/// Has a node keep a list for the program, and gives its address. That stays the same while the list does.
fn lend<T>(driver: &mut Driver, node: NodeId, words: Vec<u64>) -> Result<In<T>> {
    let lent = &mut driver.graphs.node_mut(node)?.lent;
    if *lent != words {
        *lent = words;
    }
    // SAFETY: `In` is a pointer. Nobody reads through this one but the program, as the API allows it to.
    Ok(unsafe { std::mem::transmute::<*const u64, In<T>>(lent.as_ptr()) })
}

/// `CUDA_KERNEL_NODE_PARAMS_v1`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Function {
    function: FunctionId,
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
    each: In<In<u8>>,
    extra: usize,
}

/// `CUDA_KERNEL_NODE_PARAMS`, whose kernel counts if there is no function.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Kernel {
    common: Function,
    kernel: FunctionId,
    context: ContextId,
}

impl Parameters for Function {
    fn action(self, driver: &mut Driver) -> Result<Action> {
        let Function { function, grid, block, shared, each, extra } = self;
        // SAFETY: it is the caller's pointer, which is kept as a number so that an answer can have null there.
        let extra = Some(unsafe { std::mem::transmute::<usize, In<usize>>(extra) });
        let arguments = Arguments { each, extra }.read(&driver.modules.function(function)?.kernel)?;
        Ok(Action::Command(Command::Launch(KernelLaunch {
            function,
            grid,
            block,
            cluster: None,
            shared,
            arguments,
            is_cooperative: false,
        })))
    }

    fn of(driver: &mut Driver, node: NodeId) -> Result<Function> {
        let &Command::Launch(KernelLaunch { function, grid, block, shared, ref arguments, .. }) =
            command_of(driver, node)?
        else {
            return Err(Error::InvalidValue);
        };
        let addresses = arguments.iter().map(|bytes| bytes.as_ptr() as u64).collect();
        Ok(Function { function, grid, block, shared, each: lend(driver, node, addresses)?, extra: 0 })
    }
}

impl Parameters for Kernel {
    fn action(self, driver: &mut Driver) -> Result<Action> {
        let function = if self.common.function.0 == 0 { self.kernel } else { self.common.function };
        Function { function, ..self.common }.action(driver)
    }

    fn of(driver: &mut Driver, node: NodeId) -> Result<Kernel> {
        Function::of(driver, node).map(|common| Kernel { common, kernel: common.function, context: ContextId::NULL })
    }
}

impl Parameters for Copy3d {
    fn action(self, driver: &mut Driver) -> Result<Action> {
        self.command(driver).map(Action::Command)
    }

    fn of(driver: &mut Driver, node: NodeId) -> Result<Copy3d> {
        Copy3d::describe(driver, command_of(driver, node)?).ok_or(Error::InvalidValue)
    }
}

/// `CUDA_MEMCPY_NODE_PARAMS`
#[derive(Clone, Copy)]
#[repr(C)]
struct CopyNode {
    flags: [u32; 2],
    context: ContextId,
    copy: Copy3d,
}

impl Parameters for CopyNode {
    fn action(self, driver: &mut Driver) -> Result<Action> {
        ensure(self.flags == [0; 2]).and_then(|()| self.copy.action(driver))
    }

    fn of(driver: &mut Driver, node: NodeId) -> Result<CopyNode> {
        Copy3d::of(driver, node).map(|copy| CopyNode { flags: [0; 2], context: ContextId::NULL, copy })
    }
}

/// `CUDA_MEMSET_NODE_PARAMS`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Fill {
    to: u64,
    pitch: u64,
    value: u32,
    element_size: u32,
    extent: [u64; 2],
}

impl Parameters for Fill {
    fn action(self, _: &mut Driver) -> Result<Action> {
        let Fill { to, pitch, value, element_size, extent } = self;
        let element = match element_size {
            1 => Integer::U8(value as u8),
            2 => Integer::U16(value as u16),
            4 => Integer::U32(value),
            _ => return Err(Error::InvalidValue),
        };
        // The pitch of a single row says nothing.
        let pitch = if extent[1] == 1 && !pitch.is_multiple_of(element_size.into()) { 0 } else { pitch };
        Ok(Action::Command(Command::Fill { to, element, pitch, extent }))
    }

    fn of(driver: &mut Driver, node: NodeId) -> Result<Fill> {
        let &Command::Fill { to, element, pitch, extent } = command_of(driver, node)? else {
            return Err(Error::InvalidValue);
        };
        Ok(Fill { to, pitch, value: element.widened() as u32, element_size: element.size() as u32, extent })
    }
}

/// `CUDA_HOST_NODE_PARAMS`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct HostCall {
    function: Option<extern "C" fn(usize)>,
    data: usize,
}

impl Parameters for HostCall {
    fn action(self, _: &mut Driver) -> Result<Action> {
        Ok(Action::Command(Command::Call(host_function(self.function, self.data)?)))
    }

    fn of(driver: &mut Driver, node: NodeId) -> Result<HostCall> {
        let Command::Call(call) = command_of(driver, node)? else { return Err(Error::InvalidValue) };
        call.origin.map(|(function, data)| HostCall { function: Some(function), data }).ok_or(Error::InvalidValue)
    }
}

impl Parameters for GraphId {
    fn action(self, _: &mut Driver) -> Result<Action> {
        Ok(Action::Child(self))
    }

    fn of(driver: &mut Driver, node: NodeId) -> Result<GraphId> {
        let Action::Child(child) = driver.graphs.node(node)?.action else { return Err(Error::InvalidValue) };
        Ok(child)
    }
}

/// `CUDA_CHILD_GRAPH_NODE_PARAMS`
#[derive(Clone, Copy)]
#[repr(C)]
struct Child {
    graph: GraphId,
    ownership: u32,
}

impl Parameters for Child {
    fn action(self, driver: &mut Driver) -> Result<Action> {
        self.graph.action(driver)
    }

    fn of(driver: &mut Driver, node: NodeId) -> Result<Child> {
        GraphId::of(driver, node).map(|graph| Child { graph, ownership: 0 })
    }

    fn add(self, driver: &mut Driver, place: Place<'_>) -> Result<NodeId> {
        match self.ownership {
            0 => self.graph.add(driver, place),
            CHILD_IS_MOVED => driver.adopt_child(place.graph, place.after, self.graph),
            _ => Err(Error::InvalidValue),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Empty;

impl Parameters for Empty {
    fn action(self, _: &mut Driver) -> Result<Action> {
        Ok(Action::Command(Command::Nothing))
    }

    fn of(_: &mut Driver, _: NodeId) -> Result<Empty> {
        Ok(Empty)
    }
}

/// Defines the parameters of a command that has one value.
macro_rules! single_values {
    ($($name:ident($type:ty);)*) => {$(
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name($type);

        impl Parameters for $name {
            fn action(self, _: &mut Driver) -> Result<Action> {
                Ok(Action::Command(Command::$name(self.0)))
            }

            fn of(driver: &mut Driver, node: NodeId) -> Result<$name> {
                let &Command::$name(value) = command_of(driver, node)? else { return Err(Error::InvalidValue) };
                Ok($name(value))
            }
        }
    )*};
}

single_values! {
    Record(EventId);
    WaitForEvent(EventId);
    Free(u64);
}

/// `CUDA_BATCH_MEM_OP_NODE_PARAMS`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Values {
    context: ContextId,
    count: u32,
    operations: In<Operation>,
    flags: u32,
}

impl Parameters for Values {
    fn action(self, _: &mut Driver) -> Result<Action> {
        Operation::read_batch(self.operations, self.count, self.flags).map(Action::Values)
    }

    fn of(driver: &mut Driver, node: NodeId) -> Result<Values> {
        let action = &driver.graphs.node(node)?.action;
        ensure(action.kind() == NodeKind::Values)?;
        let count = action.commands().len() as u32;
        let words = action.commands().iter().flat_map(Operation::words_for).collect();
        Ok(Values { context: ContextId::NULL, count, operations: lend(driver, node, words)?, flags: 0 })
    }
}

/// `CUDA_MEM_ALLOC_NODE_PARAMS`. The address is an answer.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Allocation {
    properties: Properties,
    accesses: In<[u32; 3]>,
    access_count: usize,
    size: u64,
    address: u64,
}

impl Parameters for Allocation {
    fn action(self, driver: &mut Driver) -> Result<Action> {
        self.properties.check()?;
        ensure(self.accesses.slice(self.access_count)?.iter().all(|access| *access == DEVICE_ACCESS))?;
        driver.reserve(self.size).map(Action::Allocate)
    }

    fn of(driver: &mut Driver, node: NodeId) -> Result<Allocation> {
        let Action::Allocate(reservation) = driver.graphs.node(node)?.action.clone() else {
            return Err(Error::InvalidValue);
        };
        Ok(Allocation {
            properties: Properties::OF_DEVICE,
            accesses: lend(driver, node, Vec::new())?,
            access_count: 0,
            size: reservation.size,
            address: reservation.address,
        })
    }
}

impl Allocation {
    /// Tells the program the address of a node that it has just added.
    pub fn answer(driver: &mut Driver, node: NodeId, given: Out<Allocation>) -> Result {
        given.write(Allocation { address: Allocation::of(driver, node)?.address, ..given.input().read()? })
    }
}

/// `CUDA_CONDITIONAL_NODE_PARAMS`. The bodies are an answer.
#[derive(Clone, Copy)]
#[repr(C)]
struct Conditional {
    condition: u64,
    branching: u32,
    count: u32,
    bodies: In<GraphId>,
}

impl Parameters for Conditional {
    /// It cannot be changed.
    fn action(self, _: &mut Driver) -> Result<Action> {
        Err(Error::InvalidValue)
    }

    fn of(driver: &mut Driver, node: NodeId) -> Result<Conditional> {
        let Action::Conditional(found) = driver.graphs.node(node)?.action.clone() else {
            return Err(Error::InvalidValue);
        };
        Ok(Conditional {
            condition: found.condition,
            branching: BRANCHINGS.iter().take_while(|branching| **branching != found.branching).count() as u32,
            count: found.bodies.len() as u32,
            bodies: lend(driver, node, found.bodies.iter().map(|body| body.0 as u64).collect())?,
        })
    }

    fn add(self, driver: &mut Driver, place: Place<'_>) -> Result<NodeId> {
        let branching = *BRANCHINGS.get(self.branching as usize).ok_or(Error::InvalidValue)?;
        driver.add_conditional(place.graph, place.after, self.condition, branching, self.count)
    }
}

/// `CUgraphNodeParams`: a kind, and then a union of every kind's parameters.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Tagged(Out<[u64; 32]>);

/// Evaluates an expression with `$type` as the parameters of a kind of node.
macro_rules! by_kind {
    ($kind:expr, $type:ident => $body:expr) => {
        by_kind!($kind, $type => $body;
            Kernel: Kernel, Copy: CopyNode, Fill: Fill, Host: HostCall, Child: Child, Empty: Empty,
            WaitForEvent: WaitForEvent, RecordEvent: Record, Allocate: Allocation, Free: Free, Values: Values,
            Conditional: Conditional)
    };
    ($kind:expr, $type:ident => $body:expr; $($name:ident: $parameters:ty),*) => {
        match $kind {
            $(kind if kind == NodeKind::$name as u32 => {
                type $type = $parameters;
                $body
            })*
            _ => Err(Error::NotSupported),
        }
    };
}

impl Tagged {
    const HEADER_WORDS: usize = 2;

    fn kind(self) -> Result<u32> {
        Ok(self.0.cast().input().read()?)
    }

    fn parameters<P: Parameters>(self) -> Out<P> {
        self.0.cast::<u64>().element(Tagged::HEADER_WORDS).cast()
    }

    pub fn action(self, driver: &mut Driver) -> Result<Action> {
        by_kind!(self.kind()?, P => self.parameters::<P>().input().read()?.action(driver))
    }

    pub fn add(self, driver: &mut Driver, place: Place<'_>) -> Result<NodeId> {
        let node = by_kind!(self.kind()?, P => self.parameters::<P>().input().read()?.add(driver, place))?;
        match driver.graphs.node(node)?.action.kind() {
            NodeKind::Allocate => Allocation::answer(driver, node, self.parameters())?,
            NodeKind::Conditional => self.parameters().write::<Error>(Conditional::of(driver, node)?)?,
            _ => {}
        }
        Ok(node)
    }

    pub fn describe(self, driver: &mut Driver, node: NodeId) -> Result {
        let kind = driver.graphs.node(node)?.action.kind() as u32;
        self.0.write::<Error>([0; 32])?;
        self.0.cast().offer(kind);
        by_kind!(kind, P => self.parameters().write(P::of(driver, node)?))
    }
}
