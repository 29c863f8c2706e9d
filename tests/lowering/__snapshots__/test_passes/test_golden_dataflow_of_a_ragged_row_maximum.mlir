#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0, d1) -> (d0 * 32 + d1 * 128)>
#map2 = affine_map<(d0, d1) -> (d0 * 64 + d1 * 32)>
#map3 = affine_map<(d0, d1) -> (d0, d1)>
#map4 = affine_map<(d0, d1) -> (d0 * 32 + d1)>
#map5 = affine_map<(d0) -> (0)>
#set = affine_set<(d0) : (d0 >= 0, -d0 + 31 >= 0)>
#set1 = affine_set<(d0, d1) : (d0 >= 0, -d0 + 3 >= 0, d1 >= 0, -d1 + 1 >= 0)>
#set2 = affine_set<(d0) : (d0 >= 0, -d0 + 7 >= 0)>
#set3 = affine_set<(d0, d1) : (d0 == 0, d1 >= 0, -d1 + 31 >= 0)>
#set4 = affine_set<(d0) : (d0 >= 0, -d0 >= 0)>
module {
  module {
    func.func @f() attributes {grid = [1], stickwise.device = {corelets = 2 : i64, cores = 32 : i64, memory_bandwidth = 1.365000e+02 : f64, memory_bytes = 137438953472 : i64, memory_latency = 200 : i64, name = "spyre", opaque_cycles = 4 : i64, queue_depth = 16 : i64, registers = 16 : i64, scratchpad_bytes = 2097152 : i64, stick_bytes = 128 : i64, transfer_bandwidth = 128 : i64, types = ["f16", "bf16", "f32", "i8", "i16", "i32"]}, stickwise.interface = {arguments = [{address = 0 : i64, capacity = 1024 : i64, element = "f32", kind = "tensor", layout = "(d0, d1) -> (d1 floordiv 32, d0, d1 mod 32)", name = "x", position = 0 : i64, shape = [4, 40]}], data_layout = "device", results = [{address = 1024 : i64, capacity = 128 : i64, element = "f32", kind = "tensor", layout = "(d0) -> (d0 floordiv 32, d0 mod 32)", name = "result0", position = 0 : i64, shape = [4]}], version = 1 : i64, work = {bytes = 656 : i64, operations = 8 : i64}}, stickwise.scratch = array<i64: 1152, 0>} {
      call @local_schedule_0() : () -> ()
      return
    }
    func.func private @local_schedule_0()
  }
  ktdf_arch.device @spyre import("spyre.mlir")
  module @local_schedule_0 {
    func.func private @local_schedule_0_body()
    func.func @local_schedule_0() {
      call @local_schedule_0_body() : () -> ()
      return
    }
    module {
      func.func @local_schedule_0_body() attributes {grid = [1]} {
        %0 = dataflow.get_unit {core = 0 : i32, corelet = 0 : i32, name = "C0-mnilu", type = "mnilu"} : index
        %c0 = arith.constant 0 : index
        %1 = dataflow.get_unit {name = "ddr", type = "ddr"} : index
        %2 = dataflow.get_unit {core = 0 : i32, name = "C0-l1", type = "l1"} : index
        %3 = dataflow.get_unit {core = 0 : i32, corelet = 0 : i32, name = "C0-l1lu-CL0", type = "l1lu"} : index
        %4 = dataflow.get_unit {core = 0 : i32, corelet = 1 : i32, name = "C0-l1lu-CL1", type = "l1lu"} : index
        dataflow.program_unit iter_arg : %arg0 -> (%0) : {
          %11 = dataflow.get_logical_memory_view %1, %c0 {layout_map = #map} : index, index, memref<?xf32>
          %12 = dataflow.get_logical_memory_view %2, %c0 {layout_map = #map} : index, index, memref<?xf32>
          agen.composite_load_and_store src:%11[0] dst:%12[0] time_symbols(), load_iv(%arg1:vector<32xf32>) {load_order = #map, load_set = #set, load_time_addr_map = #map1, store_order = #map, store_set = #set, store_time_addr_map = #map2, time_order = #map3, time_set = #set1} {
            agen.yield
          } : memref<?xf32>, memref<?xf32>
          dataflow.sync_send %3 {wait_immediately_for_async_transfers = true} : index
          dataflow.sync_send %4 {wait_immediately_for_async_transfers = true} : index
        }
        %c1 = arith.constant 1 : index
        %c4 = arith.constant 4 : index
        %c2 = arith.constant 2 : index
        %5 = dataflow.get_unit {core = 0 : i32, corelet = 0 : i32, name = "C0-sfu-CL0", type = "sfu"} : index
        %6 = dataflow.get_unit {core = 0 : i32, corelet = 1 : i32, name = "C0-sfu-CL1", type = "sfu"} : index
        %7 = dataflow.get_unit {core = 0 : i32, corelet = 0 : i32, name = "C0-l1su-CL0", type = "l1su"} : index
        %8 = dataflow.get_unit {core = 0 : i32, corelet = 1 : i32, name = "C0-l1su-CL1", type = "l1su"} : index
        dataflow.program_unit iter_arg : %arg0 -> (%3, %4) : {
          %11 = uniform.def_immutable_mapping([%3 -> %c0], [%4 -> %c1]):index
          %12 = uniform.query_map(map:%11, key:%arg0) : index
          dataflow.sync_recv %0 : index
          %13 = dataflow.get_logical_memory_view %2, %c0 {layout_map = #map} : index, index, memref<?xf32>
          %14 = uniform.def_immutable_mapping([%3 -> %5], [%4 -> %6]):index
          %15 = uniform.query_map(map:%14, key:%arg0) : index
          scf.for %arg1 = %12 to %c4 step %c2 {
            %20 = agen.vector_load %13[%arg1 * 64] {load_order = #map, load_set = #set} : memref<?xf32>, vector<32xf32>
            dataflow.send %15, %20 : vector<32xf32>
            %21 = agen.vector_load %13[%arg1 * 64 + 32] {load_order = #map, load_set = #set2} : memref<?xf32>, vector<8xf32>
            %22 = vectorchain.shuffle input(%21) {indices = [0 : i32, 1 : i32, 2 : i32, 3 : i32, 4 : i32, 5 : i32, 6 : i32, 7 : i32], repetition = 4 : i32} : vector<8xf32>, vector<32xf32>
            dataflow.send %15, %22 : vector<32xf32>
          }
          %16 = uniform.def_immutable_mapping([%3 -> %7], [%4 -> %8]):index
          %17 = uniform.query_map(map:%16, key:%arg0) : index
          dataflow.sync_recv %17 : index
          %18 = uniform.def_immutable_mapping([%3 -> %8], [%4 -> %7]):index
          %19 = uniform.query_map(map:%18, key:%arg0) : index
          dataflow.sync_recv %19 : index
          scf.for %arg1 = %12 to %c1 step %c1 {
            %20 = agen.vector_load %13[256] {load_order = #map, load_set = #set} : memref<?xf32>, vector<32xf32>
            dataflow.send %15, %20 : vector<32xf32>
          }
        }
        %9 = dataflow.get_unit {name = "sfu_reg", type = "sfu_reg"} : index
        %c16 = arith.constant 16 : index
        %c8 = arith.constant 8 : index
        dataflow.program_unit iter_arg : %arg0 -> (%5, %6) : {
          %11 = uniform.def_immutable_mapping([%5 -> %c0], [%6 -> %c1]):index
          %12 = uniform.query_map(map:%11, key:%arg0) : index
          %13 = vectorchain.constant_bitstream {value = [4286578688]} : vector<1xf32>
          %14 = vectorchain.shuffle input(%13) {indices = [0 : i32], repetition = 32 : i32} : vector<1xf32>, vector<32xf32>
          %15 = dataflow.get_logical_memory_view %9, %c0 {layout_map = #map4} : index, index, memref<2x32xf32>
          agen.vector_store %14, %15[0, 0] {store_order = #map3, store_set = #set3} : memref<2x32xf32>, vector<32xf32>
          %16 = uniform.def_immutable_mapping([%5 -> %3], [%6 -> %4]):index
          %17 = uniform.query_map(map:%16, key:%arg0) : index
          %18 = uniform.def_immutable_mapping([%5 -> %7], [%6 -> %8]):index
          %19 = uniform.query_map(map:%18, key:%arg0) : index
          scf.for %arg1 = %12 to %c4 step %c2 {
            %20 = agen.vector_load %15[0, 0] {load_order = #map3, load_set = #set3} : memref<2x32xf32>, vector<32xf32>
            agen.vector_store %20, %15[1, 0] {store_order = #map3, store_set = #set3} : memref<2x32xf32>, vector<32xf32>
            %21 = agen.vector_load %15[1, 0] {load_order = #map3, load_set = #set3} : memref<2x32xf32>, vector<32xf32>
            %22 = dataflow.receive %17 : vector<32xf32>
            %23 = vectorchain.binary %21, %22 {binary_op = #vectorchain<binary_operator max>, op_specific_map = #map} : vector<32xf32>, vector<32xf32>, vector<32xf32>
            agen.vector_store %23, %15[1, 0] {store_order = #map3, store_set = #set3} : memref<2x32xf32>, vector<32xf32>
            %24 = agen.vector_load %15[1, 0] {load_order = #map3, load_set = #set3} : memref<2x32xf32>, vector<32xf32>
            %25 = dataflow.receive %17 : vector<32xf32>
            %26 = vectorchain.binary %24, %25 {binary_op = #vectorchain<binary_operator max>, op_specific_map = #map} : vector<32xf32>, vector<32xf32>, vector<32xf32>
            %27 = vectorchain.constant_bitstream {value = [1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]} : vector<32xi32>
            %28 = vectorchain.element_wise_selection %27 ? %26 : %24 : vector<32xi32>, vector<32xf32>, vector<32xf32>, vector<32xf32>
            agen.vector_store %28, %15[1, 0] {store_order = #map3, store_set = #set3} : memref<2x32xf32>, vector<32xf32>
            %29 = agen.vector_load %15[1, 0] {load_order = #map3, load_set = #set3} : memref<2x32xf32>, vector<32xf32>
            %30 = vectorchain.rotate %29, %c16 {right_shift = false} : vector<32xf32>, index, vector<32xf32>
            %31 = vectorchain.binary %29, %30 {binary_op = #vectorchain<binary_operator max>, op_specific_map = #map} : vector<32xf32>, vector<32xf32>, vector<32xf32>
            %32 = vectorchain.rotate %31, %c8 {right_shift = false} : vector<32xf32>, index, vector<32xf32>
            %33 = vectorchain.binary %31, %32 {binary_op = #vectorchain<binary_operator max>, op_specific_map = #map} : vector<32xf32>, vector<32xf32>, vector<32xf32>
            %34 = vectorchain.rotate %33, %c4 {right_shift = false} : vector<32xf32>, index, vector<32xf32>
            %35 = vectorchain.binary %33, %34 {binary_op = #vectorchain<binary_operator max>, op_specific_map = #map} : vector<32xf32>, vector<32xf32>, vector<32xf32>
            %36 = vectorchain.rotate %35, %c2 {right_shift = false} : vector<32xf32>, index, vector<32xf32>
            %37 = vectorchain.binary %35, %36 {binary_op = #vectorchain<binary_operator max>, op_specific_map = #map} : vector<32xf32>, vector<32xf32>, vector<32xf32>
            %38 = vectorchain.rotate %37, %c1 {right_shift = false} : vector<32xf32>, index, vector<32xf32>
            %39 = vectorchain.binary %37, %38 {binary_op = #vectorchain<binary_operator max>, op_specific_map = #map} : vector<32xf32>, vector<32xf32>, vector<32xf32>
            dataflow.send %19, %39 : vector<32xf32>
          }
          scf.for %arg1 = %12 to %c1 step %c1 {
            %20 = dataflow.receive %17 : vector<32xf32>
            dataflow.send %19, %20 : vector<32xf32>
          }
        }
        %10 = dataflow.get_unit {core = 0 : i32, corelet = 0 : i32, name = "C0-mnisu", type = "mnisu"} : index
        dataflow.program_unit iter_arg : %arg0 -> (%7, %8) : {
          %11 = uniform.def_immutable_mapping([%7 -> %c0], [%8 -> %c1]):index
          %12 = uniform.query_map(map:%11, key:%arg0) : index
          %13 = uniform.def_immutable_mapping([%7 -> %5], [%8 -> %6]):index
          %14 = uniform.query_map(map:%13, key:%arg0) : index
          %15 = dataflow.get_logical_memory_view %2, %c0 {layout_map = #map} : index, index, memref<?xf32>
          scf.for %arg1 = %12 to %c4 step %c2 {
            %20 = dataflow.receive %14 : vector<32xf32>
            %21 = vectorchain.shuffle input(%20) {indices = [0 : i32], repetition = 1 : i32} : vector<32xf32>, vector<1xf32>
            agen.vector_store %21, %15[%arg1 + 256] {store_order = #map, store_set = #set4} : memref<?xf32>, vector<1xf32>
          }
          %16 = uniform.def_immutable_mapping([%7 -> %3], [%8 -> %4]):index
          %17 = uniform.query_map(map:%16, key:%arg0) : index
          dataflow.sync_send %17 {wait_immediately_for_async_transfers = true} : index
          %18 = uniform.def_immutable_mapping([%7 -> %4], [%8 -> %3]):index
          %19 = uniform.query_map(map:%18, key:%arg0) : index
          dataflow.sync_send %19 {wait_immediately_for_async_transfers = true} : index
          scf.for %arg1 = %12 to %c1 step %c1 {
            %20 = dataflow.receive %14 : vector<32xf32>
            agen.vector_store %20, %15[288] {store_order = #map, store_set = #set} : memref<?xf32>, vector<32xf32>
          }
          dataflow.sync_send %10 {wait_immediately_for_async_transfers = true} : index
        }
        dataflow.program_unit iter_arg : %arg0 -> (%10) : {
          dataflow.sync_recv %7 : index
          dataflow.sync_recv %8 : index
          %11 = dataflow.get_logical_memory_view %1, %c0 {layout_map = #map} : index, index, memref<?xf32>
          %12 = dataflow.get_logical_memory_view %2, %c0 {layout_map = #map} : index, index, memref<?xf32>
          agen.composite_load_and_store src:%12[288] dst:%11[256] time_symbols(), load_iv(%arg1:vector<32xf32>) {load_order = #map, load_set = #set, load_time_addr_map = #map5, store_order = #map, store_set = #set, store_time_addr_map = #map5, time_order = #map, time_set = #set4} {
            agen.yield
          } : memref<?xf32>, memref<?xf32>
        }
        return
      }
    }
  }
}
